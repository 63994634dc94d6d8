#include "broker/backlog.h"

#include "broker/session.h"
#include "broker/state.h"

rn_status report_backlog(struct broker *broker, struct bytes options, json_t **answer,
                         struct error *error)
{
    (void)options, (void)error;
    json_int_t waiting = 0;
    list_each (session, &broker->sessions, struct session, in_broker) {
        if (!session->peer || !session->peer->inside_node)
            continue;
        list_each (member, &session->outbound.members, struct member, in_session)
            waiting += !queue_is_empty(&member->subscription->queue);
    }
    *answer = json_pack("{sI}", "waiting", waiting);
    return RN_OK;
}
