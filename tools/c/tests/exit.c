/* Ends with a background publisher left open, and so does a child that has inherited it. */
#include "check.h"

#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    ringbus_background *background;
    int status;

    CHECK(argc == 2);
    OK(ringbus_background_open(open_main(argv[1], NULL), NULL, RINGBUS_FOREVER, &background));
    OK(ringbus_background_send(background, S("before"), "", 0, NULL, NULL));
    if (fork() == 0) exit(0);
    CHECK(wait(&status) > 0 && status == 0);
    for (int i = 0; i < 9; i++) OK(ringbus_background_send(background, S("after"), "", 0, NULL, NULL));
    return 0;
}
