#include "broker/config/document.h"

#include "base/text.h"
#include "base/units.h"
#include "broker/config/elements.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

enum {
    DOCUMENT_MAX_SIZE = 4 * MIB, /* With all that it includes. */
    INCLUDE_MAX_DEPTH = 16,
};

struct document {
    struct checker *checker;
    const char *root_name;
    const struct document_file *draft;
    struct list *files; /* NULL unless they are wanted. */
    size_t size;
    struct stat reading[INCLUDE_MAX_DEPTH + 1]; /* The chain of includes. */
    size_t depth;
};

static rn_status version_type(struct setting *setting, struct pool *pool, struct error *error)
{
    (void)pool;
    if (parse_count(bytes_of(setting->text), &setting->number, error) || setting->number == 0)
        return FAIL(error, RN_INVALID, "\"%.80s\" is not a version; write %d", setting->text,
                    CONFIG_VERSION);
    if (setting->number > CONFIG_VERSION)
        return FAIL(error, RN_INVALID,
                    "this config is of version %s, newer than the %d that this program reads; "
                    "upgrade Runnel",
                    setting->text, CONFIG_VERSION);
    return RN_OK;
}

const struct property config_root_properties[] = {
    {"version", version_type, "the version of the file's format", .fallback = "1"},
    {0},
};

const struct descriptor config_include_descriptor = {
    .name = "include",
    .help = "Stands for the elements of another file.",
    .properties =
        (const struct property[]){
            {"file", text_type, "the path of the file to include", .required = true},
            {0},
        },
};

/* Variables */

/* Appends the value of the ${NAME} at `*text`, and moves past it. */
static rn_status take_variable(const char **text, struct buffer *out, struct error *error)
{
    const char *start = *text + 2, *end = start;
    while (isalnum((uint8_t)*end) || *end == '_')
        end++;
    *text = end + (*end == '}');
    if (*end != '}' || end == start)
        return FAIL(error, RN_INVALID, "${ must start a ${NAME}; write $${ for the characters");

    char *name = memory_string(start, (size_t)(end - start));
    struct bytes value = bytes_of(getenv(name));
    rn_status status = RN_OK;
    if (!value.data)
        status = FAIL(error, RN_INVALID, "the variable %.80s is not set; export it first", name);
    else if (utf8_valid_size(value) != value.size)
        status = FAIL(error, RN_INVALID, "the variable %.80s is not UTF-8; set it again", name);
    else if (out->size + value.size > DOCUMENT_MAX_SIZE)
        status = FAIL(error, RN_INVALID, "the variable %.80s makes it too long", name);
    else
        buffer_append(out, value);
    free(name);
    return status;
}

/* This follows parsing, so a value is only ever text, whatever characters it holds. */
static void replace_variables(struct document *document, struct xml_attribute *attribute)
{
    struct buffer value = {0};
    bool complete = true;
    for (const char *at = attribute->value; *at;) {
        struct error error;
        if (strncmp(at, "$${", 3) == 0) {
            buffer_append(&value, bytes_of("${"));
            at += 3;
        } else if (strncmp(at, "${", 2) != 0) {
            buffer_append_byte(&value, *at++);
        } else if (take_variable(&at, &value, &error) != RN_OK) {
            mistake_at(&document->checker->mistakes, attribute->place, "attribute %s: %s",
                       attribute->name, error.message);
            complete = false;
        }
    }
    attribute->value =
        complete ? pool_string(&document->checker->pool, buffer_bytes(&value)) : NULL;
    buffer_release(&value);
}

/* Files */

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static void note_file(struct document *document, const char *path, struct bytes content)
{
    const struct stat *identity = &document->reading[document->depth];
    list_each (known, document->files, struct document_file, of_document) {
        if (is_same_file(&known->identity, identity))
            return;
    }
    struct pool *pool = &document->checker->pool;
    struct document_file *file = POOL_NEW(pool, struct document_file);
    *file = (struct document_file){path, *identity,
                                   .content = {pool_string(pool, content), content.size}};
    list_append(document->files, &file->of_document);
}

static rn_status enter(struct document *document, FILE *file, struct error *error)
{
    if (document->depth > INCLUDE_MAX_DEPTH)
        return FAIL(error, RN_INVALID, "includes nest too deeply; the limit is %d",
                    INCLUDE_MAX_DEPTH);
    struct stat *identity = &document->reading[document->depth];
    if (fstat(fileno(file), identity) != 0)
        return FAIL(error, RN_INVALID, "%s", strerror(errno));
    for (const struct stat *outer = document->reading; outer < identity; outer++) {
        if (is_same_file(outer, identity))
            return FAIL(error, RN_INVALID, "it would include itself; remove this <include>");
    }
    return RN_OK;
}

static rn_status read_content(struct document *document, const char *path, struct buffer *content,
                              struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return FAIL(error, RN_INVALID, "%s; check the path", strerror(errno));
    rn_status status = enter(document, file, error);
    bool is_drafted = status == RN_OK && document->draft &&
                      is_same_file(&document->draft->identity, &document->reading[document->depth]);
    if (is_drafted)
        buffer_append(content, document->draft->content);
    while (status == RN_OK && !is_drafted && !feof(file) &&
           document->size + content->size <= DOCUMENT_MAX_SIZE) {
        char *room = buffer_reserve(content, 16 * KIB);
        content->size += fread(room, 1, 16 * KIB, file);
        if (ferror(file))
            status = FAIL(error, RN_INVALID, "%s; check the path", strerror(errno));
    }
    fclose(file);
    document->size += content->size;
    if (status == RN_OK && document->size > DOCUMENT_MAX_SIZE)
        return FAIL(error, RN_INVALID, "a config and its includes are limited to 4MiB");
    if (status == RN_OK && document->files)
        note_file(document, path, buffer_bytes(content));
    return status;
}

static struct xml_element *read_file(struct document *document, const char *path,
                                     struct place asked_at);

/* An included root, such as <runnel>, stands for its children, and any other element for itself. */
static void include(struct document *document, struct xml_element *parent,
                    struct xml_element *element)
{
    struct checker *checker = document->checker;
    const char *path = element_read(checker, &config_include_descriptor, element, NULL)->text;
    struct bytes folder = place_folder(element->place);
    if (path && path[0] != '/')
        path = pool_printf(&checker->pool, "%.*s%s", BYTES_ARGS(folder), path);

    struct xml_element *root = path ? read_file(document, path, element->place) : NULL;
    if (root && xml_is(root, document->root_name)) {
        for (struct list_node *child; (child = list_pop(&root->children));)
            list_insert_before(&parent->children, &element->sibling, child);
    } else if (root && xml_is(root, "include")) {
        mistake_at(&checker->mistakes, root->place,
                   "an <include> cannot be the outermost element; put it inside <%s>",
                   document->root_name);
    } else if (root) {
        list_insert_before(&parent->children, &element->sibling, &root->sibling);
    }
    list_remove(&parent->children, &element->sibling);
}

static void expand(struct document *document, struct xml_element *element)
{
    for (size_t i = 0; i < element->attribute_count; i++) {
        if (strstr(element->attributes[i].value, "${"))
            replace_variables(document, &element->attributes[i]);
    }
    list_each (child, &element->children, struct xml_element, sibling) {
        expand(document, child);
        if (xml_is(child, "include") && document->size <= DOCUMENT_MAX_SIZE)
            include(document, element, child);
    }
}

static struct xml_element *read_file(struct document *document, const char *path,
                                     struct place asked_at)
{
    struct checker *checker = document->checker;
    struct xml_element *root = NULL;
    struct buffer content = {0};
    struct error error;
    if (read_content(document, path, &content, &error) == RN_OK)
        root = xml_parse(path, buffer_bytes(&content), &checker->pool, &checker->mistakes);
    else if (document->depth)
        mistake_at(&checker->mistakes, asked_at, "cannot include %s: %s", path, error.message);
    else
        mistake_at(&checker->mistakes, asked_at, "cannot read it: %s", error.message);
    buffer_release(&content);

    /* The rest of a newer config would only give misleading messages. */
    if (root && xml_is(root, document->root_name)) {
        struct descriptor descriptor = {document->root_name, .properties = config_root_properties};
        if (!settings_read(checker, &descriptor, root)->text)
            return NULL;
        refuse_other_attributes(checker, &descriptor, NULL, root);
    }
    document->depth++;
    if (root)
        expand(document, root);
    document->depth--;
    return root;
}

struct xml_element *document_read(struct checker *checker, const char *path, const char *root_name,
                                  const struct document_file *draft)
{
    struct document document = {.checker = checker, .root_name = root_name, .draft = draft};
    path = pool_string(&checker->pool, bytes_of(path));
    struct xml_element *root = read_file(&document, path, (struct place){.file = path});
    if (root && !xml_is(root, root_name)) {
        mistake_at(&checker->mistakes, root->place,
                   "the outermost element is <%.80s>; put everything inside <%s>", root->name,
                   root_name);
        return NULL;
    }
    return document.size <= DOCUMENT_MAX_SIZE ? root : NULL;
}

void document_list_files(struct checker *checker, const char *path, const char *root_name,
                         struct list *files)
{
    struct document document = {.checker = checker, .root_name = root_name, .files = files};
    path = pool_string(&checker->pool, bytes_of(path));
    read_file(&document, path, (struct place){.file = path});
}
