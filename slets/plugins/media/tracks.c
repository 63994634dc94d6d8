#include "slets/plugins/media/tracks.h"

struct tracks {
    struct flow *flow;
    char *topic;
    const struct codec *only;
    int counts[2]; /* Of pictures, and of sound. */
};

static void release(void *data)
{
    g_free(((struct tracks *)data)->topic);
    g_free(data);
}

static void fail(GstElement *element, const char *reason)
{
    g_autoptr(GError) error =
        g_error_new_literal(GST_STREAM_ERROR, GST_STREAM_ERROR_CODEC_NOT_FOUND, reason);
    gst_element_post_message(element, gst_message_new_error(GST_OBJECT(element), error, NULL));
}

/* The queue lets one track wait for its time while the others go on. */
static GString *describe(const struct codec *codec)
{
    GString *description = g_string_new("queue");
    elements_append(description, codec->parser);
    if (!codec->decoder)
        format_append_encoding(&(struct format){.codec = codec}, description);
    else
        elements_append(description, codec->caps);
    elements_append(description, EXIT);
    return description;
}

static void attach(struct tracks *tracks, GstPad *pad, GstElement *bin, const struct codec *codec)
{
    gst_bin_add(GST_BIN(tracks->flow->pipeline), bin);
    if (codec) {
        int number = g_atomic_int_add(&tracks->counts[codec->is_sound], 1) + 1;
        g_autofree char *topic =
            g_strdup_printf("%s/%s%.0d", tracks->topic, codec->is_sound ? "audio" : "video",
                            number > 1 ? number : 0);
        g_autoptr(GstElement) exit = gst_bin_get_by_name(GST_BIN(bin), "exit");
        flow_add_exit(tracks->flow, exit, topic, NULL);
    }
    g_autoptr(GstPad) entrance = gst_element_get_static_pad(bin, "sink");
    gst_pad_link(pad, entrance);
    gst_element_sync_state_with_parent(bin);
}

/* A new pad may have none yet, and all that it could have would not tell MPEG-1 from MPEG-2. */
static GstCaps *caps_of(GstPad *pad)
{
    g_autoptr(GstStream) stream = gst_pad_get_stream(pad);
    GstCaps *caps = gst_pad_get_current_caps(pad);
    caps = caps || !stream ? caps : gst_stream_get_caps(stream);
    const char *name = caps ? gst_structure_get_name(gst_caps_get_structure(caps, 0)) : "";
    if (g_str_has_prefix(name, "application/"))
        gst_clear_caps(&caps); /* It is known at first by a camera's packets, or a file's tag. */
    return caps ? caps : gst_pad_query_caps(pad, NULL);
}

static void take_track(GstElement *element, GstPad *pad, void *data)
{
    struct tracks *tracks = data;
    g_autoptr(GstCaps) caps = caps_of(pad);
    const char *name =
        gst_caps_get_size(caps) ? gst_structure_get_name(gst_caps_get_structure(caps, 0)) : "";
    const struct codec *codec = *name ? codec_of_caps(caps) : NULL;
    codec = tracks->only && codec != tracks->only ? NULL : codec;
    g_autoptr(GString) description = codec ? describe(codec) : g_string_new("fakesink async=false");

    char reason[200];
    g_snprintf(reason, sizeof reason,
               "it has a track of %s, which is not known here; choose another with type", name);
    bool is_unknown = !codec && !tracks->only &&
                      (g_str_has_prefix(name, "audio/") || g_str_has_prefix(name, "video/"));
    GstElement *bin = is_unknown || !elements_exist(description->str, reason, sizeof reason)
                          ? NULL
                          : gst_parse_bin_from_description(description->str, true, NULL);
    if (bin)
        attach(tracks, pad, bin, codec);
    else
        fail(element, reason);
}

void tracks_prepare(struct flow *flow, const char *topic, const struct codec *only)
{
    struct tracks *tracks = g_new(struct tracks, 1);
    *tracks = (struct tracks){flow, g_strdup(topic), .only = only};
    g_object_set_data_full(G_OBJECT(flow->pipeline), "tracks", tracks, release);
}

void tracks_follow(struct flow *flow, GstElement *element)
{
    g_signal_connect(element, "pad-added", G_CALLBACK(take_track),
                     g_object_get_data(G_OBJECT(flow->pipeline), "tracks"));
}
