/* What a config's reader shares with that of a topology file, which holds <broker> elements too. */
#pragma once

#include "base/descriptor.h"
#include "broker/config.h"

property_type endpoint_type;

extern const struct descriptor config_broker_descriptor;

/* Fills a zeroed config's broker, with what belongs to the checker's pool. */
void config_read_broker(struct checker *checker, struct config *config,
                        const struct xml_element *element);
