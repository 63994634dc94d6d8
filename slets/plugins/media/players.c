/* The sources that find their tracks as they go: `media`, of a file, and `rtsp`, of a camera. */
#include "slets/plugins/media/kinds.h"
#include "slets/plugins/media/tracks.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define FILE_ELEMENTS "filesrc name=file ! parsebin name=tracks"
#define SILENCE_MAX (20 * (int64_t)GST_SECOND)
#define RETRY_SPACING (2 * (int64_t)GST_SECOND)

struct player {
    struct flow *flow;
    int64_t ended_at; /* The time of the last frame that the file has given. */
    bool has_called;
};

static const struct codec *wanted_codec(rn_slet *slet)
{
    struct format format;
    return format_read(rn_slet_text(slet, "type"), &format, NULL, 0) ? format.codec : NULL;
}

static void close_player(rn_slet *slet)
{
    flow_destroy(&((struct player *)rn_slet_state(slet))->flow);
}

static void check_player(rn_slet *slet, const char *elements)
{
    g_autoptr(GString) description = g_string_new(elements);
    elements_append(description, wanted_codec(slet) ? wanted_codec(slet)->parser : NULL);
    kind_check_elements(slet, description->str);
}

/* A file */

static void check_file(rn_slet *slet)
{
    check_player(slet, FILE_ELEMENTS);
}

static void open_file(rn_slet *slet)
{
    const char *path = rn_slet_text(slet, "path");
    if (access(path, R_OK) != 0) {
        g_autofree char *reason =
            g_strdup_printf("cannot read %s: %s; check the path", path, g_strerror(errno));
        rn_slet_fail(slet, reason);
    }
    rn_slet_set_timer(slet, 0);
}

static GstPadProbeReturn refuse_pulling(GstPad *pad, GstPadProbeInfo *info, void *unused)
{
    (void)pad, (void)unused;
    bool is_asked = GST_QUERY_TYPE(GST_PAD_PROBE_INFO_QUERY(info)) == GST_QUERY_SCHEDULING;
    return is_asked ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

/* A parser that pulls from behind a tag, such as an MP3's ID3, starts a thread while parsebin is
 * still joining it up. Now and then the track is lost by that, or never ends. */
static void push_past_tags(GstBin *bin, GstElement *element, void *unused)
{
    (void)bin, (void)unused;
    const char *class = gst_element_get_metadata(element, GST_ELEMENT_METADATA_KLASS);
    g_autoptr(GstPad) pad = gst_element_get_static_pad(element, "src");
    if (pad && class && strstr(class, "Demuxer/Metadata"))
        gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_QUERY_UPSTREAM, refuse_pulling, NULL, NULL);
}

static void play_file(rn_slet *slet)
{
    struct player *player = rn_slet_state(slet);
    struct flow *flow = player->flow = flow_new(slet, FILE_ELEMENTS);
    if (!flow)
        return;
    flow->is_paced = rn_slet_integer(slet, "paced");
    flow->origin = flow->is_paced ? 0 : player->ended_at;
    g_object_set(flow_find(flow, "file"), "location", rn_slet_text(slet, "path"), NULL);
    tracks_prepare(flow, rn_slet_text(slet, "topic"), wanted_codec(slet));
    tracks_follow(flow, flow_find(flow, "tracks"));
    g_signal_connect(flow_find(flow, "tracks"), "element-added", G_CALLBACK(push_past_tags), NULL);
    flow_start(flow);
}

/* A file that is damaged would be so again, so the source ends. */
static void pump_file(rn_slet *slet, int descriptor, unsigned events)
{
    (void)descriptor, (void)events;
    struct player *player = rn_slet_state(slet);
    enum flow_state state = flow_pump(player->flow);
    if (state == FLOW_RUNNING)
        return;
    player->ended_at = player->flow->latest;
    if (state == FLOW_FAILED || !player->ended_at) {
        g_autofree char *reason =
            g_strdup_printf("cannot play %s: %s", rn_slet_text(slet, "path"),
                            state == FLOW_FAILED ? player->flow->problem : "it has no such frames");
        rn_slet_reject(slet, reason);
    } else if (rn_slet_integer(slet, "loop") && !rn_slet_is_once(slet)) {
        rn_slet_set_timer(slet, 0);
    }
    flow_destroy(&player->flow);
}

const rn_kind media_source = {
    .name = "media",
    .help = "Plays the sound and pictures of a file.",
    .outputs = RN_NAMES("out"),
    .properties =
        (const rn_property[]){
            {"path", "the file, such as clip.mp4", RN_PATH, .required = true},
            {"topic", "what the frames' topics start with", .fallback = "media"},
            {"type", "the type of the tracks to take, if not all", .check = format_check},
            {"paced", "false, to give the frames as fast as they are taken", RN_FLAG,
             .fallback = "true"},
            {"loop", "true, to start again at the end", RN_FLAG, .fallback = "false"},
            {0},
        },
    .state_size = sizeof(struct player),
    .check = check_file,
    .open = open_file,
    .timer = play_file,
    .ready = pump_file,
    .close = close_player,
};

/* A camera */

/* The URL is not quoted, as it may hold a password. */
static bool check_url(const char *url, char *reason, size_t reason_size)
{
    g_autoptr(GUri) parsed = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    snprintf(reason, reason_size,
             "it is not a camera's URL; write one such as rtsp://192.0.2.7/stream");
    return parsed && g_uri_get_host(parsed) && *g_uri_get_host(parsed) &&
           g_strv_contains(RN_NAMES("rtsp", "rtsps"), g_uri_get_scheme(parsed));
}

static void check_camera(rn_slet *slet)
{
    check_player(slet, "rtspsrc ! parsebin");
}

static void open_camera(rn_slet *slet)
{
    rn_slet_set_timer(slet, 0);
}

/* A parsebin takes each of the camera's streams out of its packets. */
static void unpack_stream(GstElement *camera, GstPad *pad, void *data)
{
    (void)camera;
    struct flow *flow = data;
    GstElement *unpacker = gst_element_factory_make("parsebin", NULL);
    tracks_follow(flow, unpacker);
    gst_bin_add(GST_BIN(flow->pipeline), unpacker);
    gst_element_sync_state_with_parent(unpacker);
    g_autoptr(GstPad) entrance = gst_element_get_static_pad(unpacker, "sink");
    gst_pad_link(pad, entrance);
}

static void call_camera(rn_slet *slet)
{
    struct player *player = rn_slet_state(slet);
    struct flow *flow = player->flow = flow_new(slet, "rtspsrc name=camera tcp-timeout=10000000");
    if (!flow)
        return;
    GstElement *camera = flow_find(flow, "camera");
    flow->is_live = true;
    g_object_set(camera, "location", rn_slet_text(slet, "url"), "latency",
                 (unsigned)(rn_slet_integer(slet, "jitter") / (int64_t)GST_MSECOND), NULL);
    gst_util_set_object_arg(G_OBJECT(camera), "protocols", rn_slet_text(slet, "transport"));
    tracks_prepare(flow, rn_slet_text(slet, "topic"), wanted_codec(slet));
    g_signal_connect(camera, "pad-added", G_CALLBACK(unpack_stream), flow);
    flow_start(flow);
    rn_slet_set_timer(slet, SILENCE_MAX);
}

static void hang_up(rn_slet *slet, const char *cause)
{
    struct player *player = rn_slet_state(slet);
    g_autofree char *reason = g_strdup_printf("the camera is lost: %s", cause);
    if (!rn_slet_is_once(slet) || !player->flow->latest)
        rn_slet_note_trouble(slet, reason);
    flow_destroy(&player->flow);
    rn_slet_set_timer(slet, rn_slet_is_once(slet) ? 0 : RETRY_SPACING);
}

static void tick_camera(rn_slet *slet)
{
    struct player *player = rn_slet_state(slet);
    if (player->flow)
        hang_up(slet, "it has sent nothing for 20 s");
    else if (!player->has_called || !rn_slet_is_once(slet))
        call_camera(slet);
    player->has_called = true;
}

static void pump_camera(rn_slet *slet, int descriptor, unsigned events)
{
    (void)descriptor, (void)events;
    struct player *player = rn_slet_state(slet);
    enum flow_state state = flow_pump(player->flow);
    if (state != FLOW_RUNNING) {
        hang_up(slet, state == FLOW_FAILED ? player->flow->problem : "its stream has ended");
        return;
    }
    rn_slet_note_success(slet);
    rn_slet_set_timer(slet, SILENCE_MAX);
}

const rn_kind rtsp_source = {
    .name = "rtsp",
    .help = "Takes the sound and pictures of a camera, and calls it again if it is lost.",
    .outputs = RN_NAMES("out"),
    .properties =
        (const rn_property[]){
            {"url", "the camera's, such as rtsp://user:${PASSWORD}@192.0.2.7/stream",
             .required = true, .check = check_url},
            {"topic", "what the frames' topics start with", .fallback = "rtsp"},
            {"type", "the type of the tracks to take, if not all", .check = format_check},
            {"transport", "what the frames come by", .fallback = "tcp",
             .choices = RN_NAMES("tcp", "udp")},
            {"jitter", "how long to wait for a late packet", RN_DURATION, .fallback = "50ms"},
            {0},
        },
    .state_size = sizeof(struct player),
    .check = check_camera,
    .open = open_camera,
    .timer = tick_camera,
    .ready = pump_camera,
    .close = close_player,
};
