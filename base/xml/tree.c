#include "base/xml/tree.h"

#include "base/memory.h"
#include "base/xml/source.h"

#include <ctype.h>
#include <libxml/parser.h>
#include <libxml/parserInternals.h>

struct parsing {
    const char *file;
    struct pool *pool;
    struct mistakes *mistakes;
    xmlParserCtxt *parser;

    struct xml_element *root, *open[XML_MAX_DEPTH];
    size_t depth;
    bool in_text; /* That has been reported. */
    bool failed;
};

/* libxml2 gives these five pointers for each attribute. */
struct sax_attribute {
    const char *name, *prefix, *namespace, *value, *value_end;
};

static const struct {
    int code;
    const char *explanation;
} explanations[] = {
    {XML_ERR_DOCUMENT_EMPTY, "this is not XML; the file must start with an element"},
    {XML_ERR_DOCUMENT_END, "something follows the outermost element; move it inside"},
    {XML_ERR_ATTRIBUTE_NOT_STARTED, "a value must stand in straight quotes, as in name=\"value\""},
    {XML_ERR_ATTRIBUTE_WITHOUT_VALUE,
     "an attribute has no value; write name=\"value\", and &quot; for a quote inside one"},
    {XML_ERR_SPACE_REQUIRED,
     "a space or the end of the tag must follow a value; look for a missing or stray quote"},
    {XML_ERR_HYPHEN_IN_COMMENT, "XML does not allow -- inside a comment; remove one hyphen"},
    {XML_ERR_COMMENT_NOT_FINISHED, "a comment is not closed; end it with -->"},
    {XML_ERR_UNDECLARED_ENTITY,
     "XML knows only &lt; &gt; &amp; &quot; and &apos; by name; write the character itself"},
};

static struct place here(const struct parsing *parsing)
{
    return (struct place){parsing->file, .line = (unsigned)parsing->parser->input->line};
}

/* What follows the first fault of structure would only be its echo. */
static void on_error(void *context, xmlError *error)
{
    struct parsing *parsing = context;
    if (parsing->failed || error->level < XML_ERR_ERROR)
        return;
    parsing->failed = true;
    struct place place = {parsing->file, .line = (unsigned)error->line};

    bool unclosed =
        error->code == XML_ERR_TAG_NAME_MISMATCH || error->code == XML_ERR_TAG_NOT_FINISHED;
    if (unclosed && parsing->depth) {
        const struct xml_element *open = parsing->open[parsing->depth - 1];
        mistake_at(parsing->mistakes, open->place,
                   "<%s> is still open at line %u; close it with </%s>, or end its tag with />",
                   open->name, place.line, open->name);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(explanations); i++) {
        if (explanations[i].code == error->code) {
            mistake_at(parsing->mistakes, place, "%s", explanations[i].explanation);
            return;
        }
    }
    const char *message = error->message ? error->message : "";
    mistake_at(parsing->mistakes, place,
               "this is not well-formed XML (%.*s); check the tags and quotes up to here",
               (int)strcspn(message, "\n"), message);
}

static void give_up(struct parsing *parsing, const char *reason)
{
    if (!parsing->failed)
        mistake_at(parsing->mistakes, here(parsing), "%s", reason);
    parsing->failed = true;
    xmlStopParser(parsing->parser);
}

/* The parser knows only the line on which a start tag ends, so we look back over the tag. This
 * finds where the tag starts or, given a name, where that attribute does. */
static struct place place_in_tag(const struct parsing *parsing, const char *name)
{
    struct place place = here(parsing);
    const char *base = (const char *)parsing->parser->input->base;
    size_t size = name ? strlen(name) : 0;
    char quote = 0;
    for (const char *at = (const char *)parsing->parser->input->cur; at > base && *--at != '<';) {
        if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at);
        if (name && !quote && isspace((uint8_t)*at) && strncmp(at + 1, name, size) == 0 &&
            strchr("= \t\n", at[1 + size]))
            break;
        place.line -= *at == '\n';
    }
    return place;
}

static void add_attributes(struct parsing *parsing, struct xml_element *element,
                           const struct sax_attribute *given, size_t count)
{
    element->attributes = pool_zeroed(parsing->pool, count * sizeof *element->attributes);
    for (const struct sax_attribute *end = given + count; given < end; given++) {
        if (given->prefix)
            continue; /* Meant for another program, as xsi:schemaLocation is for an editor. */
        struct bytes value = {given->value, (size_t)(given->value_end - given->value)};
        element->attributes[element->attribute_count++] = (struct xml_attribute){
            .name = pool_string(parsing->pool, bytes_of(given->name)),
            .value = pool_string(parsing->pool, value),
            .place = place_in_tag(parsing, given->name),
        };
    }
}

static void on_start(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
                     int namespace_count, const xmlChar **namespaces, int attribute_count,
                     int defaulted_count, const xmlChar **attributes)
{
    (void)prefix, (void)uri, (void)namespace_count, (void)namespaces;
    struct parsing *parsing = context;
    if (parsing->depth == XML_MAX_DEPTH) {
        give_up(parsing, "elements are nested too deeply; the limit is 32");
        return;
    }
    struct xml_element *element = POOL_NEW(parsing->pool, struct xml_element);
    element->name = pool_string(parsing->pool, bytes_of((const char *)name));
    element->place = place_in_tag(parsing, NULL);
    if (attribute_count)
        add_attributes(parsing, element, (const struct sax_attribute *)attributes,
                       (size_t)(attribute_count - defaulted_count));

    if (parsing->depth)
        list_append(&parsing->open[parsing->depth - 1]->children, &element->sibling);
    else
        parsing->root = element;
    parsing->open[parsing->depth++] = element;
    parsing->in_text = false;
}

static void on_end(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri)
{
    (void)name, (void)prefix, (void)uri;
    struct parsing *parsing = context;
    parsing->depth--;
    parsing->in_text = false;
}

static void on_text(void *context, const xmlChar *text, int size)
{
    struct parsing *parsing = context;
    int start = 0;
    while (start < size && isspace(text[start]))
        start++;
    if (start == size || parsing->in_text || !parsing->depth)
        return;
    parsing->in_text = true;

    struct place place = here(parsing);
    for (int at = start; at < size; at++)
        place.line -= text[at] == '\n';
    int end = start;
    while (end < size && end < start + 30 && text[end] != '\n')
        end++;
    mistake_at(parsing->mistakes, place,
               "<%s> holds the text \"%.*s\"; values go in attributes, and remarks in <!-- -->",
               parsing->open[parsing->depth - 1]->name, end - start, text + start);
}

static void on_entity(void *context, const xmlChar *name, int type, const xmlChar *public_id,
                      const xmlChar *system_id, xmlChar *content)
{
    (void)name, (void)type, (void)public_id, (void)system_id, (void)content;
    give_up(context, "entities cannot be declared; write the value out, or use ${VARIABLE}");
}

static void parse(struct parsing *parsing, struct bytes source)
{
    xmlInitParser();
    xmlParserCtxt *parser = xmlCreateMemoryParserCtxt(source.data, (int)source.size);
    if (!parser) {
        mistake_at(parsing->mistakes, (struct place){parsing->file, .line = 1},
                   "the file is empty; it must hold an XML element");
        return;
    }
    /* NOENT can only replace the five built-in entities, as no other gets declared. */
    xmlCtxtUseOptions(parser, XML_PARSE_NONET | XML_PARSE_NOENT | XML_PARSE_IGNORE_ENC);
    *parser->sax = (xmlSAXHandler){
        .initialized = XML_SAX2_MAGIC,
        .startElementNs = on_start,
        .endElementNs = on_end,
        .characters = on_text,
        .entityDecl = on_entity,
        .serror = on_error,
    };
    parser->userData = parsing;
    parsing->parser = parser;
    xmlParseDocument(parser);
    xmlFreeDoc(parser->myDoc); /* It makes one on meeting an entity, whatever the handlers. */
    xmlFreeParserCtxt(parser);
}

struct xml_element *xml_parse(const char *file, struct bytes content, struct pool *pool,
                              struct mistakes *mistakes)
{
    struct parsing parsing = {.file = file, .pool = pool, .mistakes = mistakes};
    struct buffer source = {0};
    if (xml_source_prepare(file, content, &source, mistakes))
        parse(&parsing, buffer_bytes(&source));
    buffer_release(&source);
    return parsing.failed ? NULL : parsing.root;
}

const struct xml_attribute *xml_attribute(const struct xml_element *element, const char *name)
{
    for (size_t i = 0; i < element->attribute_count; i++) {
        if (strcmp(element->attributes[i].name, name) == 0)
            return &element->attributes[i];
    }
    return NULL;
}
