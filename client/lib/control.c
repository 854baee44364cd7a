// Asking the daemon to stop.
#include "client/lib/connection/request.h"

axf_status axf_stop(axf_client *client, axf_request **request)
{
    Axfold__Stop stop = AXFOLD__STOP__INIT;
    Axfold__Request message = REQUEST_OF(STOP, stop, &stop);
    return call_end(client,
                    call_begin(client, request) &&
                        request_submit(client, &message, -1, &(struct completion){0}, request));
}
