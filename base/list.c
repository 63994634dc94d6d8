#include "base/list.h"

void list_insert_before(struct list *list, struct list_node *next, struct list_node *node)
{
    *node = (struct list_node){.previous = next ? next->previous : list->last, .next = next};
    *(node->previous ? &node->previous->next : &list->first) = node;
    *(next ? &next->previous : &list->last) = node;
    list->count++;
}

void list_append(struct list *list, struct list_node *node)
{
    list_insert_before(list, NULL, node);
}

void list_remove(struct list *list, struct list_node *node)
{
    if (!list_holds(list, node))
        return;
    *(node->previous ? &node->previous->next : &list->first) = node->next;
    *(node->next ? &node->next->previous : &list->last) = node->previous;
    *node = (struct list_node){0};
    list->count--;
}

struct list_node *list_pop(struct list *list)
{
    struct list_node *node = list->first;
    if (node)
        list_remove(list, node);
    return node;
}
