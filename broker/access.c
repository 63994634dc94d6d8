/* The policy of an open listener: anybody may do anything but speak in the broker's name. */
#include "broker/access.h"

#include "broker/voice.h"
#include "channels/part.h"

rn_status access_identify(const struct peer *peer, const struct message *hello,
                          struct identity *identity, struct error *error)
{
    if (options_find(hello->options, "credential").data)
        return FAIL(error, RN_REFUSED, "this broker does not know that credential");
    identity->kind = peer->inside_node ? IDENTITY_NODE : IDENTITY_ANONYMOUS;
    return RN_OK;
}

rn_status access_check(const struct identity *identity, enum action action, struct bytes subject,
                       struct error *error)
{
    if (identity->kind == IDENTITY_NODE || !subject.size)
        return RN_OK;
    bool is_open = bytes_start_with(subject, REPLY_PREFIX) ||
                   (action != ACTION_PUBLISH && voice_owns(subject));
    if (subject.data[0] == '$' && !is_open)
        return FAIL(
            error, RN_REFUSED,
            "topics under $SYS/ are the broker's own, and other names that start with $ are "
            "reserved; choose another");
    bool is_tap = is_part_for(subject, PART_TAP) && !part_address_of(subject).node.data;
    if (is_part(subject) && (is_tap == (action == ACTION_PUBLISH) || pattern_has_wildcard(subject)))
        return FAIL(error, RN_REFUSED, "\"%.*s\" is not a channel; write @MESH/CHANNEL",
                    BYTES_ARGS(subject));
    return RN_OK;
}
