#include "broker/config/edit.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/xml/encoding.h"
#include "broker/config/description.h"
#include "broker/config/rewrite.h"
#include "broker/report.h"

#include <errno.h>
#include <inttypes.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static json_t *version_of(struct bytes content)
{
    return json_sprintf("%016" PRIx64, (uint64_t)XXH3_64bits(content.data, content.size));
}

/* Spends the string. */
static bool string_is(json_t *string, struct bytes text)
{
    bool is_same = bytes_are(text, json_string_value(string));
    json_decref(string);
    return is_same;
}

/* Mistakes */

void edit_add_mistake(void *context, struct place place, const char *message)
{
    char *shown = memory_string(message, strlen(message));
    text_make_loggable(shown);
    json_array_append_new(context,
                          json_pack("{so si ss}", "path", report_text(bytes_of(place.file)), "line",
                                    (int)place.line, "message", shown));
    free(shown);
}

static json_t *describe_mistakes(struct edit *edit, struct mistakes *mistakes)
{
    json_t *array = json_array();
    size_t more = mistakes_drain(mistakes, edit_add_mistake, array);
    if (more)
        edit_add_mistake(array, (struct place){.file = edit->config_path},
                         pool_printf(&edit->checker.pool, "and %zu more", more));
    return array;
}

/* Files */

static rn_status read_files(struct edit *edit, const char *config_path, struct error *error)
{
    *edit = (struct edit){.config_path = config_path};
    struct stat file;
    if (!config_path)
        return FAIL(error, RN_REFUSED, NO_CONFIG_FILE);
    if (stat(config_path, &file) != 0)
        return FAIL(error, RN_FAILED, "cannot read %s: %s", config_path, strerror(errno));
    if (!S_ISREG(file.st_mode))
        return FAIL(error, RN_REFUSED, "%s is not a file; start the node from one", config_path);

    /* A config with mistakes can be edited: that is how they are mended. */
    document_list_files(&edit->checker, config_path, "runnel", &edit->files);
    if (edit->checker.mistakes.count)
        mistakes_take_first(&edit->checker.mistakes, error);
    if (edit->files.count)
        return RN_OK;
    error_prefix(error, "%s: ", config_path);
    return RN_FAILED;
}

static rn_status describe_file(const struct document_file *file, json_t **description,
                               struct error *error)
{
    struct buffer text = {0};
    struct mistakes mistakes = {0};
    bool is_text = xml_decode(file->path, file->content, &text, &mistakes);
    if (is_text) {
        *description =
            json_pack("{so so so}", "path", report_text(bytes_of(file->path)), "text",
                      json_stringn(text.data, text.size), "version", version_of(file->content));
    } else {
        mistakes_take_first(&mistakes, error);
        error_prefix(error, "%s: ", file->path);
    }
    buffer_release(&text);
    return is_text ? RN_OK : RN_FAILED;
}

rn_status edit_list_files(const char *config_path, json_t **answer, struct error *error)
{
    struct edit edit;
    rn_status status = read_files(&edit, config_path, error);
    json_t *files = json_array();
    list_each (file, &edit.files, struct document_file, of_document) {
        json_t *description = NULL;
        if (status == RN_OK && (status = describe_file(file, &description, error)) == RN_OK)
            json_array_append_new(files, description);
    }
    if (status == RN_OK)
        *answer = json_pack("{sO}", "files", files);
    json_decref(files);
    edit_release(&edit);
    return status;
}

/* Edits */

rn_status edit_begin(struct edit *edit, const char *config_path, struct bytes path,
                     struct bytes text, struct error *error)
{
    rn_status status = read_files(edit, config_path, error);
    if (status != RN_OK)
        return status;
    if (!path.data || !text.data)
        return FAIL(error, RN_INVALID, "give a file's path and its new text");
    if (!utf8_is_text(text))
        return FAIL(error, RN_INVALID, "the text must be UTF-8, with no NUL in it");
    edit->text = text;
    list_each (file, &edit->files, struct document_file, of_document) {
        if (string_is(report_text(bytes_of(file->path)), path)) {
            edit->file = file;
            return RN_OK;
        }
    }
    return FAIL(error, RN_INVALID, "that path is not a file of the config; `config` lists them");
}

void edit_release(struct edit *edit)
{
    buffer_release(&edit->content);
    pool_release(&edit->checker.pool);
}

json_t *edit_check(struct edit *edit)
{
    struct mistakes mistakes = {0}, warnings = {0};
    struct config *config = NULL;
    struct document_file draft = *edit->file;
    if (xml_encode(draft.path, edit->text, draft.content, &edit->content, &mistakes)) {
        draft.content = buffer_bytes(&edit->content);
        config = config_read(edit->config_path, &draft, &mistakes, &warnings);
    }
    bool is_ok = mistakes.count == 0;
    json_t *answer =
        json_pack("{sb so so so}", "ok", is_ok, "mistakes", describe_mistakes(edit, &mistakes),
                  "warnings", describe_mistakes(edit, &warnings), "meshes",
                  config ? description_of_meshes(config) : json_array());
    config_destroy(&config);
    return answer;
}

static json_t *describe_conflict(void)
{
    return json_pack("{sb sb ss}", "applied", false, "conflict", true, "error",
                     "the file has been changed elsewhere; read it again, and redo the change");
}

static json_t *refuse_mistakes(struct edit *edit)
{
    json_t *checked = edit_check(edit), *mistakes = json_object_get(checked, "mistakes");
    json_t *refusal = json_array_size(mistakes)
                          ? json_pack("{sb sO}", "applied", false, "mistakes", mistakes)
                          : NULL;
    json_decref(checked);
    return refusal;
}

rn_status edit_write(struct edit *edit, struct bytes version, json_t **refusal, struct error *error)
{
    const struct document_file *file = edit->file;
    if (!version.size)
        return FAIL(error, RN_INVALID, "give the version that `config` gave with the text");
    *refusal =
        string_is(version_of(file->content), version) ? refuse_mistakes(edit) : describe_conflict();
    if (*refusal)
        return RN_OK;
    rn_status status = file_rewrite(file->path, file->content, buffer_bytes(&edit->content), error);
    if (status != RN_END)
        return status;
    *refusal = describe_conflict();
    return RN_OK;
}

json_t *edit_version(const struct edit *edit)
{
    return version_of(buffer_bytes(&edit->content));
}

rn_status edit_undo(const struct edit *edit, struct error *error)
{
    return file_rewrite(edit->file->path, buffer_bytes(&edit->content), edit->file->content, error);
}
