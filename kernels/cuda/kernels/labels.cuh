// Reading labels beside their elements, for the kernels that need no sort.
#pragma once

#include "kernels/cuda/kernels/indexer.cuh"

namespace
{

// A label beyond 32 bits becomes the nearest within them.
template <typename Fragment>
LANE_FUNCTION void labels_widen(int32_t *labels, const Fragment &fragment,
                                const label_params &params)
{
    size_dispatch(params.size, [&](auto sized) {
        constexpr int size = sizeof sized;
        uint32_t words[Fragment::count * size / 4];
        fragment.template fetch<size>(words, ROLE_LABELS);
        if (params.is_signed) {
            FOR_UNROLLED (int i = 0; i < Fragment::count; i++) {
                const auto own =
                    plain_loader<std::make_signed_t<decltype(sized)>>::unpack(words, i);
                labels[i] = own == (int32_t)own ? (int32_t)own : own < 0 ? -1 : INT32_MAX;
            }
        } else {
            FOR_UNROLLED (int i = 0; i < Fragment::count; i++) {
                const auto own = words_element<size>(words, i);
                labels[i] = own < params.most ? (int32_t)own : params.most;
            }
        }
    });
}

// Each is the element's group, or the number of groups if it is left out.
template <typename Fragment>
LANE_FUNCTION void labels_fetch(uint32_t *groups, const Fragment &fragment,
                                const label_params &params)
{
    int32_t labels[Fragment::count];
    labels_widen(labels, fragment, params);
    uint32_t highest = 0;
    FOR_UNROLLED (int i = 0; i < Fragment::count; i++)
        highest = max(highest, groups[i] = labels[i]);
    if (highest < params.groups && fragment.takes_all())
        return;
    uint32_t mask[Fragment::count / 4];
    fragment.fetch_mask(mask);
    FOR_UNROLLED (int i = 0; i < Fragment::count; i++) {
        if (labels[i] >= (int32_t)params.groups)
            *params.too_large = 1;
        groups[i] = words_take(mask, i) ? min(groups[i], params.groups) : params.groups;
    }
}

} // namespace
