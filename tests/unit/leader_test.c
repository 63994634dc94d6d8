/* Links come and leaders change under the events and summaries that are on their way. */
#include "broker/links/link.h"
#include "broker/network/address.h"
#include "broker/session.h"
#include "broker/state.h"
#include "tests/support/rig.h"

#include <criterion/criterion.h>

enum {
    ELDER = 1
};

static struct rig_client *link_from(struct rig *rig, char id, const char *cluster)
{
    struct buffer options = {0};
    options_append(&options, "broker", (struct bytes){&id, 1});
    options_append(&options, "name", bytes_of((char[]){'p', (char)('0' + id), '\0'}));
    options_append(&options, "cluster", bytes_of(cluster));
    struct rig_client *peer = rig_connect_with(rig, buffer_bytes(&options));
    buffer_release(&options);
    return peer;
}

static void send_to_cluster(struct rig_client *peer, const char *payload)
{
    struct buffer to = {0}, options = {0};
    buffer_append_varint(&to, HOPS_MAX);
    buffer_append_byte(&to, 0);
    address_append(&to, (struct address){0, peer->rig->broker->network.scopes[0].own_id, 0});
    options_append(&options, "to", buffer_bytes(&to));
    struct batch_writer writer = {0};
    batch_append(&writer, &(struct event){.origin = peer->origin,
                                          .counter = ++peer->counter,
                                          .topic = bytes_of("t"),
                                          .payload = bytes_of(payload)});
    struct batch *batch = batch_finish(&writer);
    rig_send(peer, (struct message){
                       .type = MESSAGE_DELIVER, .options = buffer_bytes(&options), .batch = batch});
    batch_release(&batch);
    buffer_release(&to);
    buffer_release(&options);
}

static void be_joined_by_elder(struct rig *rig, const char *cluster)
{
    struct rig_client *elder = link_from(rig, ELDER, cluster);
    struct buffer shape = {0};
    shape_append_head(&shape, (struct shape){.label = bytes_of("peer"), .is_broker = true});
    shape_append_port(&shape, (struct port){elder->session->link->id, rig->broker->network.id, 1});
    struct batch *record = batch_copy(buffer_bytes(&shape));
    rig_send(elder, (struct message){.type = MESSAGE_NEIGHBOUR, .id = ELDER});
    rig_send(elder,
             (struct message){
                 .type = MESSAGE_RECORD, .id = ELDER, .code = 1, .count = 1, .batch = record});
    rig_settle(rig);
    batch_release(&record);
    buffer_release(&shape);
}

Test(leader, an_event_that_is_being_stored_when_the_id_changes_is_still_delivered)
{
    struct rig rig;
    rig_start_in(&rig, "east", "<record topic='t'/>");
    struct rig_client *named = rig_subscriber(&rig, "t", RN_OPTIONS("name", "n"));
    rig.disk_is_stuck = true;
    send_to_cluster(link_from(&rig, 2, "west"), "stored");
    be_joined_by_elder(&rig, "east");
    cr_assert_eq(rig.broker->network.scopes[0].own_id, ELDER);

    rig.disk_is_stuck = false;
    rig_settle(&rig);
    cr_assert_eq(rig.broker->recorder.last_seq, 1);
    cr_assert_str_eq(rig_log(named), "stored");
    rig_stop(&rig);
}

static void send_summary(struct rig_client *peer, uint64_t version, uint64_t flags)
{
    struct batch *record = batch_copy(bytes_of(""));
    rig_send(peer, (struct message){.type = MESSAGE_RECORD,
                                    .id = ELDER,
                                    .count = version,
                                    .flags = RECORD_IS_SUMMARY | flags,
                                    .batch = record});
    rig_settle(peer->rig);
    batch_release(&record);
}

Test(leader, a_summary_that_came_first_without_an_echo_is_not_vouched_for)
{
    struct rig rig;
    rig_start(&rig, "");
    struct rig_client *near = link_from(&rig, 2, ""), *far = link_from(&rig, 3, "");
    send_summary(near, 1, 0);
    send_summary(far, 1, RECORD_WANTS_ECHO);
    cr_assert_eq(far->doubtful_echoes, 1);

    send_summary(near, 2, RECORD_WANTS_ECHO);
    send_summary(far, 2, RECORD_WANTS_ECHO);
    cr_assert_eq(far->echoes, 2);
    cr_assert_eq(far->doubtful_echoes, 1, "the echo that goes the other way speaks for this one");
    rig_stop(&rig);
}
