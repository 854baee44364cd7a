#include "daemon/memory/quota.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static const struct {
    const char *key;
    enum quota_unit unit;
    const char *fallback;
    const char *own_fallback;
} facts[QUOTA_END] = {
#define X(id, key, unit, ...) {key, UNIT_##unit, __VA_ARGS__},
    QUOTA_LIST(X)
#undef X
};

static const char size_suffixes[] = "KMGT";

const char *quota_key(enum quota quota)
{
    return facts[quota].key;
}

enum quota_unit quota_unit(enum quota quota)
{
    return facts[quota].unit;
}

static bool quota_takes_percent(enum quota quota)
{
    return quota_unit(quota) == UNIT_BYTES || quota == QUOTA_DESCRIPTORS;
}

static bool setting_parse(struct limit_setting *setting, enum quota quota, const char *text)
{
    *setting = (struct limit_setting){.given = true, .amount = INT64_MAX};
    if (strcmp(text, "unlimited") == 0)
        return true;
    char *rest;
    errno = 0;
    setting->amount = strtoll(text, &rest, 10);
    if (!isdigit((unsigned char)text[0]) || errno)
        return false;
    if (rest[0] == '\0')
        return true;
    if (strcmp(rest, "%") == 0) {
        setting->percent = true;
        return quota_takes_percent(quota) && setting->amount <= 100;
    }
    const char *suffix = strchr(size_suffixes, rest[0]);
    return suffix && rest[1] == '\0' && quota_unit(quota) == UNIT_BYTES &&
           !__builtin_mul_overflow(setting->amount, INT64_C(1024) << 10 * (suffix - size_suffixes),
                                   &setting->amount);
}

bool limits_set(struct limits *limits, const char *key, const char *value, struct error *error)
{
    enum quota quota = 0;
    while (quota < QUOTA_END && strcmp(key, quota_key(quota)) != 0)
        quota++;
    if (quota == QUOTA_END)
        return error_set(error, STATUS_INVALID, "there is no limit named '%s'", key);

    struct limit_setting setting;
    if (!setting_parse(&setting, quota, value))
        return error_set(error, STATUS_INVALID, "%s takes %s%s or 'unlimited', not '%s'", key,
                         quota_unit(quota) == UNIT_BYTES ? "a size such as 512M or 8G" : "a number",
                         quota_takes_percent(quota) ? ", a percentage up to 100%" : "", value);
    if (setting.amount == 0 && (quota == QUOTA_CONNECTIONS || quota == QUOTA_REQUESTS))
        return error_set(error, STATUS_INVALID, "%s must be 1 or more", key);
    limits->settings[quota] = setting;
    return true;
}

static int64_t meter_find_limit(const struct meter *meter)
{
    const struct quotas *quotas = meter->account->quotas;
    enum quota quota = meter->quota;
    struct limit_setting setting = quotas->limits.settings[quota];
    if (!setting.given)
        setting_parse(&setting, quota,
                      meter->account->user == geteuid() ? facts[quota].own_fallback
                                                        : facts[quota].fallback);
    if (!setting.percent)
        return setting.amount;
    const struct device *device = meter->device ? meter->device : devices_cpu(quotas->devices);
    int64_t whole = quota == QUOTA_DESCRIPTORS ? quotas->open_files : device->total_bytes;
    return whole * setting.amount / 100;
}

static void account_configure(struct account *account)
{
    const struct devices *devices = account->quotas->devices;
    for (int i = account->meter_count - QUOTA_END + 1; i < devices->count; i++)
        account->meters[account->meter_count++] = (struct meter){
            .account = account, .quota = QUOTA_DEVICE_MEMORY, .device = devices->all[i]};
    for (int i = 0; i < account->meter_count; i++)
        account->meters[i].limit = meter_find_limit(&account->meters[i]);
}

void quotas_refresh(struct quotas *quotas)
{
    for (struct account *account = LIST_FIRST(&quotas->accounts); account;
         account = LIST_NEXT(account, link))
        account_configure(account);
}

void quotas_configure(struct quotas *quotas, const struct limits *limits,
                      const struct devices *devices)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    quotas->open_files = files.rlim_cur < INT32_MAX ? (int64_t)files.rlim_cur : INT32_MAX;
    quotas->limits = *limits;
    quotas->devices = devices;
    quotas_refresh(quotas);
}

struct account *account_find(const struct quotas *quotas, uid_t user)
{
    struct account *account = LIST_FIRST(&quotas->accounts);
    while (account && account->user != user)
        account = LIST_NEXT(account, link);
    return account;
}

struct account *account_open(struct quotas *quotas, uid_t user)
{
    struct account *account = account_find(quotas, user);
    if (account)
        return account_hold(account);

    account = calloc(1, sizeof *account);
    if (!account)
        return NULL;
    account->quotas = quotas;
    account->user = user;
    TAILQ_INIT(&account->connections);
    for (enum quota quota = 0; quota < QUOTA_END; quota++)
        account->meters[account->meter_count++] =
            (struct meter){.account = account, .quota = quota};
    account->meters[QUOTA_DEVICE_MEMORY].device = devices_cpu(quotas->devices);
    account_configure(account);
    LIST_INSERT_HEAD(&quotas->accounts, account, link);
    return account_hold(account);
}

struct account *account_hold(struct account *account)
{
    account->references++;
    return account;
}

void account_drop(struct account *account)
{
    if (!account || --account->references > 0)
        return;
    LIST_REMOVE(account, link);
    free(account);
}

struct meter *account_device_meter(struct account *account, const struct device *device)
{
    for (int i = QUOTA_END; i < account->meter_count; i++)
        if (account->meters[i].device == device)
            return &account->meters[i];
    return &account->meters[QUOTA_DEVICE_MEMORY];
}

bool meter_has_room(const struct meter *meter, uint64_t amount)
{
    return meter->used <= meter->limit && amount <= (uint64_t)(meter->limit - meter->used);
}

struct amount_text {
    char text[24];
};

// As the configuration would have it, and exact.
static struct amount_text amount_format(const struct meter *meter, uint64_t amount)
{
    int power = 0;
    for (; quota_unit(meter->quota) == UNIT_BYTES && size_suffixes[power] && amount > 0 &&
           amount % 1024 == 0;
         power++)
        amount /= 1024;
    struct amount_text made;
    snprintf(made.text, sizeof made.text, "%" PRIu64 "%.*s", amount, power > 0,
             &size_suffixes[power > 0 ? power - 1 : 0]);
    return made;
}

bool meter_check(const struct meter *meter, uint64_t amount, struct error *error)
{
    return meter_has_room(meter, amount) ||
           error_set(error, STATUS_LIMIT,
                     "the limit %s = %s was reached%s%s: user %u has %s, and asked for %s more",
                     quota_key(meter->quota), amount_format(meter, (uint64_t)meter->limit).text,
                     meter->device ? " on " : "", meter->device ? meter->device->name : "",
                     meter->account->user, amount_format(meter, (uint64_t)meter->used).text,
                     amount_format(meter, amount).text);
}

bool charge_take(struct charge *charge, struct meter *meter, uint64_t amount, struct error *error)
{
    if (!meter_check(meter, amount, error))
        return false;
    charge_force(charge, meter, (int64_t)amount);
    return true;
}

void charge_force(struct charge *charge, struct meter *meter, int64_t amount)
{
    *charge = (struct charge){meter, amount};
    meter->used += amount;
    account_hold(meter->account);
}

struct charge charge_move(struct charge *charge)
{
    struct charge moved = *charge;
    *charge = (struct charge){0};
    return moved;
}

void charge_refund(struct charge *charge)
{
    struct charge refunded = charge_move(charge);
    if (!refunded.meter)
        return;
    refunded.meter->used -= refunded.amount;
    account_drop(refunded.meter->account);
}
