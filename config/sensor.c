/* Publishes one reading. Build it with:  cc sensor.c -Iinclude -Lbuild -lrunnel */
#include <runnel/runnel.h>
#include <stdio.h>
#include <string.h>

int main(void)
{
    const char *reading = "{\"room\":\"hall\",\"temp\":21.5}";
    rn_client *client = rn_client_new();
    int failed = rn_connect(client, NULL) ||
                 rn_publish(client, "sensors/hall/temp", reading, strlen(reading)) ||
                 rn_flush(client);
    if (failed)
        fprintf(stderr, "%s\n", rn_error(client));
    rn_client_destroy(&client);
    return failed;
}
