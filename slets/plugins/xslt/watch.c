/* libxslt has no hook that is called as it works, but it allocates at nearly every step. So the
 * allocator keeps the limits. It never fails, which libxml2 does not always survive: it has the
 * transformation stop at its next step. The hooks are the whole process's, and do nothing on a
 * thread without a watch. */
#include "slets/plugins/xslt/watch.h"

#include "base/clock.h"

#include <libexslt/exslt.h>
#include <libxml/SAX2.h>
#include <libxml/parser.h>
#include <libxslt/security.h>
#include <libxslt/transform.h>
#include <libxslt/xsltutils.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

enum {
    MAX_DEPTH = 3000,
    MAX_ELEMENT_DEPTH = 256,
    EFFORT_PER_ALLOCATION = 256, /* Beside one for each byte. */
    EFFORT_BETWEEN_CHECKS = 128 * 1024,
    LEAST_STEP_TIME =
        4, /* Nanoseconds. Counting XPath's steps ends a search that allocates nothing. */
};

static _Thread_local struct watch *current;

/* Limits */

static int64_t processor_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * SECOND + used.tv_nsec;
}

static void count_growth(struct watch *watch, size_t old_size, size_t size)
{
    watch->memory += (int64_t)size - (int64_t)old_size;
    watch->effort += EFFORT_PER_ALLOCATION + size;
    if (!watch->overrun && watch->memory > watch->memory_limit)
        watch->overrun = OVERRUN_MEMORY;
    if (!watch->overrun && watch->effort > EFFORT_BETWEEN_CHECKS) {
        watch->effort = 0;
        if (processor_time() - watch->began > watch->time_limit)
            watch->overrun = OVERRUN_TIME;
    }
    if (watch->overrun && watch->transformation) {
        watch->transformation->state = XSLT_STATE_STOPPED;
        watch->transformation->xpathCtxt->opLimit = 1;
    }
}

static void *resize(void *block, size_t size)
{
    if (!current)
        return realloc(block, size);
    size_t old_size = malloc_usable_size(block);
    void *resized = realloc(block, size);
    count_growth(current, old_size, malloc_usable_size(resized));
    return resized;
}

static void *allocate(size_t size)
{
    return resize(NULL, size);
}

static char *duplicate(const char *string)
{
    size_t size = strlen(string) + 1;
    char *copy = allocate(size);
    return copy ? memcpy(copy, string, size) : NULL;
}

static void release(void *block)
{
    if (current)
        current->memory -= (int64_t)malloc_usable_size(block);
    free(block);
}

/* Messages */

__attribute__((format(printf, 2, 3))) static void say(void *context, const char *format, ...)
{
    (void)context;
    if (!current)
        return;
    char text[sizeof current->said];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    /* libxslt puts a place after "runtime error: file", which says nothing. */
    const char *place = strstr(text, " error: file ");
    const char *start = place ? place + strlen(" error: file ") : text;
    char *end = current->said + strlen(current->said);
    for (const char *at = start; *at && end + sizeof ": x" <= current->said + sizeof text; at++) {
        if (*at != '\n' && current->is_between_lines && end > current->said)
            end = stpcpy(end, ": ");
        if (*at != '\n')
            *end++ = *at;
        current->is_between_lines = *at == '\n';
    }
    *end = '\0';
}

static void on_error(void *context, xmlError *error)
{
    struct watch *watch = context;
    if (error->code == XML_XPATH_EXPRESSION_OK + XPATH_OP_LIMIT_EXCEEDED && !watch->overrun)
        watch->overrun = OVERRUN_TIME;
    if (error->level < XML_ERR_ERROR || watch->is_ill_formed)
        return;
    watch->is_ill_formed = error->domain != XML_FROM_XPATH;
    if (watch->is_ill_formed && error->file)
        say(NULL, "%s is not XML, at line %d: ", error->file, error->line);
    say(NULL, "%s", error->message);
}

/* The watch */

static void prepare_libraries(void)
{
    static const xsltSecurityOption denied[] = {
        XSLT_SECPREF_READ_FILE, XSLT_SECPREF_WRITE_FILE, XSLT_SECPREF_CREATE_DIRECTORY,
        XSLT_SECPREF_READ_NETWORK, XSLT_SECPREF_WRITE_NETWORK};
    xmlInitParser();
    xsltInit();
    xsltSecurityPrefs *rules = xsltNewSecurityPrefs();
    for (size_t i = 0; i < sizeof denied / sizeof *denied; i++)
        xsltSetSecurityPrefs(rules, denied[i], xsltSecurityForbid);
    xsltSetDefaultSecurityPrefs(rules); /* xsl:include and xsl:import heed no others. */
    xsltSetGenericErrorFunc(NULL, say);
    exsltCommonRegister();
    exsltMathRegister();
    exsltSetsRegister();
    exsltStrRegister();
    xmlMemSetup(release, allocate, resize, duplicate);
}

void watch_begin(struct watch *watch)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_libraries);
    watch->outer_text_handler = xmlGenericError;
    watch->outer_text_context = xmlGenericErrorContext;
    watch->outer_error_handler = xmlStructuredError;
    watch->outer_error_context = xmlStructuredErrorContext;
    xmlSetGenericErrorFunc(NULL, say);
    xmlSetStructuredErrorFunc(watch, on_error);
    watch->began = processor_time();
    current = watch;
}

void watch_end(struct watch *watch)
{
    current = NULL;
    xmlSetGenericErrorFunc(watch->outer_text_context, watch->outer_text_handler);
    xmlSetStructuredErrorFunc(watch->outer_error_context, watch->outer_error_handler);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libxml2 gives the signature. */
static void on_entity(void *parser, const xmlChar *name, int type, const xmlChar *public_id,
                      const xmlChar *system_id, xmlChar *content)
{
    (void)type, (void)public_id, (void)system_id, (void)content;
    say(NULL, "the entity \"%s\" is refused, as all are; write out its text", name);
    current->is_ill_formed = true;
    xmlStopParser(parser);
}

static void on_start(void *parser, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
                     int namespace_count, const xmlChar **namespaces, int attribute_count,
                     int defaulted_count, const xmlChar **attributes)
{
    if (((xmlParserCtxt *)parser)->nodeNr < MAX_ELEMENT_DEPTH) {
        xmlSAX2StartElementNs(parser, name, prefix, uri, namespace_count, namespaces,
                              attribute_count, defaulted_count, attributes);
        return;
    }
    say(NULL, "the XML's elements nest more than %d deep", MAX_ELEMENT_DEPTH);
    current->is_ill_formed = true;
    xmlStopParser(parser);
}

xmlDoc *watch_parse(struct watch *watch, const char *text, size_t size, const char *name)
{
    xmlParserCtxt *parser = xmlNewParserCtxt();
    if (!parser)
        return NULL;
    parser->sax->entityDecl = on_entity;
    parser->sax->startElementNs = on_start;
    xmlDoc *document =
        size ? xmlCtxtReadMemory(parser, text, (int)size, name, NULL,
                                 XML_PARSE_NONET | XML_PARSE_NOCDATA | XML_PARSE_BIG_LINES)
             : NULL;
    xmlFreeParserCtxt(parser);
    if (document && !watch->is_ill_formed && !watch->overrun)
        return document;
    if (!watch->said[0])
        say(NULL, "%s is not XML", name);
    xmlFreeDoc(document);
    return NULL;
}

xmlDoc *watch_transform(struct watch *watch, xsltStylesheet *stylesheet, xmlDoc *input)
{
    xsltTransformContext *transformation = xsltNewTransformContext(stylesheet, input);
    if (!transformation)
        return NULL;
    transformation->maxTemplateDepth = MAX_DEPTH;
    transformation->xpathCtxt->opLimit = (unsigned long)(watch->time_limit / LEAST_STEP_TIME + 1);
    watch->transformation = transformation;
    xmlDoc *output = xsltApplyStylesheetUser(stylesheet, input, NULL, NULL, NULL, transformation);
    watch->transformation = NULL;
    if (transformation->state != XSLT_STATE_OK || watch->overrun) {
        xmlFreeDoc(output);
        output = NULL;
    }
    xsltFreeTransformContext(transformation);

    /* libxslt goes on to advise options of xsltproc. */
    char *recursion = strstr(watch->said, "xsltApplySequenceConstructor: A potential infinite");
    if (!recursion)
        recursion = strstr(watch->said, "xsltApplyXSLTTemplate: A potential infinite");
    if (recursion) {
        *recursion = '\0';
        watch->is_between_lines = false;
        say(NULL, "templates are nested too deeply; end the recursion sooner");
    }
    return output;
}
