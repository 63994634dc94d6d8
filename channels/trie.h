/* Patterns, indexed by level, so that the cost of matching a topic does not grow with their
 * number. The caller embeds a leaf in whatever a pattern stands for. */
#pragma once

#include "base/bytes.h"
#include "base/list.h"

/* A zeroed trie is empty, and an empty one holds no memory. */
struct trie {
    struct trie_node *root;
};

struct trie_leaf {
    struct list_node siblings;
    struct trie_node *node;
};

/* The pattern must have passed pattern_check(). */
void trie_insert(struct trie *trie, struct bytes pattern, struct trie_leaf *leaf);
void trie_remove(struct trie *trie, struct trie_leaf *leaf);

typedef void trie_visitor(void *context, struct trie_leaf *leaf);

/* Visits each leaf whose pattern matches the topic, once. */
void trie_match(const struct trie *trie, struct bytes topic, trie_visitor *visit, void *context);
