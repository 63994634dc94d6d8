/* What a broker says about itself. Each gives a new JSON object. */
#pragma once

#include "broker/broker.h"

rn_status report_status(struct broker *broker, struct bytes options, json_t **answer,
                        struct error *error);
rn_status report_topics(struct broker *broker, struct bytes options, json_t **answer,
                        struct error *error);
