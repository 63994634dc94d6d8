/* The <test> elements of a mesh: items given at certain times, and those expected. */
#pragma once

#include "slets/plan/plan.h"

/* A <given> or an <expect>. */
struct test_step {
    struct place place;
    const char *channel; /* NULL for an event that is given by its topic alone. */
    const char *topic;   /* Or NULL. */
    const char *item;    /* NULL if the channel is expected to stay empty. */
    int64_t at;          /* Since the test's start; below 0 if any time will do. */
    struct list_node of_test;
};

struct test_plan {
    const char *name;
    int64_t start, length;
    struct list given, expected; /* Of steps. The first are in the order of time. */
    struct list_node of_mesh;
};

extern const struct descriptor test_descriptor, given_descriptor, expect_descriptor;

/* Reads the tests among the children of a <mesh>, once its channels are known. */
void test_plans_read(struct checker *checker, const struct xml_element *element,
                     struct mesh_plan *mesh);
