// Spends some tenths of a second, nearly all of them on one line.
static class HotLine
{
    static double value = 1e9;

    static void Work()
    {
        for (int i = 0; i < 100000; i++)
            value = value / 1.1 / 1.2 / 1.3 / 1.4 / 1.5 / 1.6 / 1.7 + 1e9; /* hot */
    }

    static void Main()
    {
        for (int round = 0; round < 100; round++)
            Work();
    }
}
