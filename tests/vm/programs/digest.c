/* Hashes for ever with OpenSSL, whose SHA-256 is hand-written assembly with no unwind table. */
#include <stdio.h>

unsigned char *SHA256(const unsigned char *data, size_t size, unsigned char *digest);

static unsigned char data[1 << 16];

__attribute__((noipa)) static void hash_once(void)
{
    unsigned char digest[32];
    data[0] = *SHA256(data, sizeof data, digest);
}

int main(void)
{
    hash_once();
    puts("ready");
    while (fflush(stdout) == 0)
        hash_once();
    return 1;
}
