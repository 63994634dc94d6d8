#include "broker/voice.h"

#include "broker/publishing.h"
#include "broker/state.h"

static bool ignore(struct peer *peer, const struct message *message)
{
    (void)peer, (void)message;
    return true;
}

static void note_closed(struct peer *peer)
{
    ((struct voice *)peer)->session = NULL;
}

void voice_say(struct broker *broker, struct event event)
{
    struct voice *voice = &broker->voice;
    if (batch_writer_is_full(&voice->said)) {
        broker->counters.dropped++;
        return;
    }
    event.origin = broker->id;
    event.counter = ++voice->counter;
    event.published = broker->now.wall;
    event.seq = 0;
    batch_append(&voice->said, &event);
}

void voice_flush(struct broker *broker)
{
    struct voice *voice = &broker->voice;
    if (voice->said.count == 0)
        return;
    if (!voice->session) {
        voice->peer = (struct peer){.send = ignore, .closed = note_closed, .inside_node = true};
        voice->session = session_open(
            broker, &voice->peer,
            &(struct message){.code = PROTOCOL_VERSION, .text = bytes_of(PROTOCOL_NAME)});
    }
    if (!voice->session || voice->session->inbound.cost >= PUBLISH_WINDOW)
        return;
    struct batch *batch = batch_finish(&voice->said);
    session_receive(voice->session, &(struct message){.type = MESSAGE_PUBLISH, .batch = batch});
    batch_release(&batch);
}
