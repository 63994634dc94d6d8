#include "channels/trie.h"

#include "base/map.h"
#include "base/memory.h"
#include "channels/topic.h"

/* Wildcards are children like any other, since no topic has a level "+" or "#". */
struct trie_node {
    struct trie_node *parent;
    struct map children;
    struct list leaves;
    size_t level_size;
    char level[];
};

static struct bytes level_of(const struct trie_node *node)
{
    return (struct bytes){node->level, node->level_size};
}

static struct trie_node *child_for(struct trie_node *parent, struct bytes level)
{
    struct trie_node *child = map_get(&parent->children, level);
    if (!child) {
        child = memory_zeroed(sizeof *child + level.size);
        child->parent = parent;
        child->level_size = level.size;
        memcpy(child->level, level.data, level.size);
        map_put(&parent->children, level_of(child), child);
    }
    return child;
}

void trie_insert(struct trie *trie, struct bytes pattern, struct trie_leaf *leaf)
{
    if (!trie->root)
        trie->root = memory_zeroed(sizeof *trie->root);
    leaf->node = trie->root;
    while (pattern.data)
        leaf->node = child_for(leaf->node, topic_take_level(&pattern));
    list_append(&leaf->node->leaves, &leaf->siblings);
}

void trie_remove(struct trie *trie, struct trie_leaf *leaf)
{
    struct trie_node *node = leaf->node;
    list_remove(&node->leaves, &leaf->siblings);
    leaf->node = NULL;

    while (node && node->leaves.count == 0 && node->children.count == 0) {
        struct trie_node *parent = node->parent;
        if (parent)
            map_remove(&parent->children, level_of(node));
        else
            trie->root = NULL;
        map_release(&node->children);
        free(node);
        node = parent;
    }
}

static void visit_leaves(const struct trie_node *node, trie_visitor *visit, void *context)
{
    if (!node)
        return;
    list_each (leaf, &node->leaves, struct trie_leaf, siblings)
        visit(context, leaf);
}

/* The depth is bounded by TOPIC_MAX_LEVELS. */
static void descend(const struct trie_node *node, struct bytes rest, trie_visitor *visit,
                    void *context)
{
    if (!node)
        return;
    bool wildcards_apply = node->parent || !topic_is_reserved(rest);
    if (wildcards_apply)
        visit_leaves(map_get(&node->children, bytes_of("#")), visit, context);
    if (!rest.data) {
        visit_leaves(node, visit, context);
        return;
    }
    struct bytes level = topic_take_level(&rest);
    descend(map_get(&node->children, level), rest, visit, context);
    if (wildcards_apply)
        descend(map_get(&node->children, bytes_of("+")), rest, visit, context);
}

void trie_match(const struct trie *trie, struct bytes topic, trie_visitor *visit, void *context)
{
    descend(trie->root, topic, visit, context);
}
