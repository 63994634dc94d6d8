/* The thread that looks after a client while its caller is busy elsewhere. */
#include "connectors/client/state.h"

#include <signal.h>

#define LINGER (1 * MILLISECOND) /* The longest that the tail of a burst waits to be sent. */
#define ROUNDS (100 * MILLISECOND)
#define IDLE_ROUNDS (500 * MILLISECOND)

static bool take_alert(struct keeper *keeper)
{
    return atomic_exchange(&keeper->was_alerted, false) || atomic_load(&keeper->alert);
}

/* It stays up for as long as alerts keep coming, which spares the caller the cost of waking it. */
static void rest(struct keeper *keeper, int64_t due)
{
    atomic_store(&keeper->is_dozing, true);
    bool is_wanted = take_alert(keeper);
    if (!is_wanted) {
        struct timespec deadline = {.tv_sec = due / SECOND, .tv_nsec = due % SECOND};
        sem_clockwait(&keeper->bell, CLOCK_MONOTONIC, &deadline);
    }
    atomic_store(&keeper->is_dozing, false);
    if (is_wanted || take_alert(keeper))
        clock_sleep_until(clock_steady() + LINGER);
}

/* A node may have thousands of clients, so one that has sent all it had is left to its beats. */
static int64_t next_round(const rn_client *client)
{
    bool may_idle = !client->owns_zeromq && client->outbox.sealed.count == 0;
    return earlier(client->due, clock_steady() + (may_idle ? IDLE_ROUNDS : ROUNDS));
}

static void *keep(void *argument)
{
    rn_client *client = argument;
    for (int64_t due; !atomic_load(&client->keeper.stopping); rest(&client->keeper, due)) {
        due = clock_steady() + ROUNDS;
        if (pthread_mutex_trylock(&client->lock) != 0)
            continue; /* The caller is in, and does all this itself. */
        atomic_store(&client->keeper.alert, client->outbox.open.count > 0);
        outbox_seal(client);
        client_service(client);
        due = next_round(client);
        client_leave(client, RN_OK);
    }
    return NULL;
}

rn_status keeper_start(rn_client *client)
{
    struct keeper *keeper = &client->keeper;
    sem_init(&keeper->bell, 0, 0);

    sigset_t all, previous; /* The application's signals are not for this thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = pthread_create(&keeper->thread, NULL, keep, client);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (failure)
        return FAIL(&client->error, RN_FAILED, "cannot start a thread: %s", strerror(failure));
    return RN_OK;
}

void keeper_stop(rn_client *client)
{
    atomic_store(&client->keeper.stopping, true);
    sem_post(&client->keeper.bell);
    pthread_join(client->keeper.thread, NULL);
    sem_destroy(&client->keeper.bell);
}

void keeper_alert(rn_client *client)
{
    struct keeper *keeper = &client->keeper;
    if (!atomic_load_explicit(&keeper->alert, memory_order_relaxed)) {
        atomic_store(&keeper->alert, true);
        atomic_store(&keeper->was_alerted, true);
        if (atomic_exchange(&keeper->is_dozing, false))
            sem_post(&keeper->bell);
    }
}
