#include "filters/formats/xml_document.h"

#include <libxml/parser.h>
#include <libxml/parserInternals.h>

enum {
    MAX_ATTRIBUTES = 256, /* Of one element: libxml2 compares each with all the others. */
    MAX_NAMESPACES = 256, /* In scope at once: it looks through them for each name. */
    MAX_NAMES = 30000,    /* Its table of them stops growing. */
    BUILT_IN_NAMES = 3,   /* Which that table has from the start. */
    MAX_DEPTH = 256,
};

struct reading {
    struct error *error;
    bool failed;
};

static void fail(xmlParserCtxt *parser, const char *reason)
{
    struct reading *reading = parser->_private;
    if (!reading->failed)
        error_set(reading->error, "the payload is not usable XML: line %d: %.*s",
                  parser->input ? parser->input->line : 1, (int)strcspn(reason, "\n"), reason);
    reading->failed = true;
}

static void give_up(xmlParserCtxt *parser, const char *reason)
{
    fail(parser, reason);
    xmlStopParser(parser);
}

/* An undeclared entity is only a warning where there is a DOCTYPE, but its text would be lost. */
static void on_error(void *parser, xmlError *error)
{
    if (error->level != XML_ERR_FATAL && error->code != XML_WAR_UNDECLARED_ENTITY)
        return;
    fail(parser, error->message ? error->message : "it is not well-formed");
    /* xmlStopParser() would free the input, which the caller may still look at. */
    ((xmlParserCtxt *)parser)->instate = XML_PARSER_EOF;
}

static void on_entity(void *parser, const xmlChar *name, int type, const xmlChar *public_id,
                      const xmlChar *system_id, xmlChar *content)
{
    (void)name, (void)type, (void)public_id, (void)system_id, (void)content;
    give_up(parser, "entities cannot be declared; have the sender write their values out");
}

static void on_attribute_declaration(void *parser, const xmlChar *element, const xmlChar *name,
                                     int type, int presence, const xmlChar *fallback,
                                     xmlEnumeration *choices)
{
    (void)element, (void)name, (void)type, (void)presence;
    xmlFreeEnumeration(choices);
    if (fallback)
        give_up(parser, "attributes cannot have defaults; have the sender write their values out");
}

static void on_start(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
                     int namespace_count, const xmlChar **namespaces, int attribute_count,
                     int defaulted_count, const xmlChar **attributes)
{
    xmlParserCtxt *parser = context;
    if (parser->nsNr / 2 > MAX_NAMESPACES)
        give_up(parser, "more than 256 namespaces are in scope");
    else if (parser->nodeNr >= MAX_DEPTH)
        give_up(parser, "its elements nest more than 256 deep");
    else if (xmlDictSize(parser->dict) > MAX_NAMES + BUILT_IN_NAMES)
        give_up(parser, "it has more than 30000 different names");
    else
        xmlSAX2StartElementNs(parser, name, prefix, uri, namespace_count, namespaces,
                              attribute_count, defaulted_count, attributes);
}

static void ignore_message(void *context, const char *format, ...)
{
    (void)context, (void)format;
}

/* No value can hold a '<', so each starts the count anew. */
static bool has_crowded_tag(struct bytes text)
{
    size_t values = 0;
    bool in_tag = false;
    char quote = 0;
    for (const char *at = text.data; at < text.data + text.size; at++) {
        if (*at == '<') {
            in_tag = at + 1 < text.data + text.size && at[1] != '!' && at[1] != '?';
            values = 0;
            quote = 0;
        } else if (quote) {
            quote = (char)(*at == quote ? 0 : quote);
        } else if (in_tag && (*at == '"' || *at == '\'')) {
            quote = *at;
            if (++values > MAX_ATTRIBUTES)
                return true;
        } else if (*at == '>') {
            in_tag = false;
        }
    }
    return false;
}

xmlDoc *xml_document_read(struct bytes payload, struct error *error)
{
    if (payload.size == 0)
        return FAIL(error, NULL, "the payload is empty, and so not XML");
    if (has_crowded_tag(payload))
        return FAIL(error, NULL, "an XML element has more than %d attributes", MAX_ATTRIBUTES);

    xmlSetGenericErrorFunc(NULL, ignore_message); /* For this thread. Some errors bypass ours. */
    xmlParserCtxt *parser = xmlCreateMemoryParserCtxt(payload.data, (int)payload.size);
    if (!parser)
        return FAIL(error, NULL, "there is no memory to read the XML");
    struct reading reading = {.error = error};
    xmlCtxtUseOptions(parser, XML_PARSE_NONET | XML_PARSE_NOCDATA | XML_PARSE_COMPACT);
    parser->_private = &reading;
    parser->sax->serror = on_error;
    parser->sax->entityDecl = on_entity;
    parser->sax->attributeDecl = on_attribute_declaration;
    parser->sax->startElementNs = on_start;
    parser->sax->externalSubset = NULL;
    xmlParseDocument(parser);

    xmlDoc *document = parser->myDoc;
    if (reading.failed || !parser->wellFormed || !xmlDocGetRootElement(document)) {
        fail(parser, "it is not well-formed");
        xmlFreeDoc(document);
        document = NULL;
    }
    xmlFreeParserCtxt(parser);
    return document;
}
