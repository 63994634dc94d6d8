/* Takes a client's command to the broker that it names, or to all, and brings the answers back.
 *
 * A name is first tried as a full one. If nobody has it, a roll call finds the brokers whose names
 * end in it. The far end is in manage/remote.h. */
#pragma once

#include "broker/access.h"

/* Unless it fails, it sends the session the answer, now or later. */
rn_status referral_start(struct session *session, const struct message *request, enum action action,
                         struct error *error);

/* Has another broker run a command, and takes no notice of the outcome. */
void referral_tell(struct broker *broker, const char *name, const char *command,
                   const char *const *options);

void referrals_forget_session(struct session *session);
