// Actions: for each line on stdin, calls code that has not run before; for "again", the same code as before.
// Each first call through an interface, a delegate or a PLT takes trampolines.
using System;
using System.Collections.Generic;

static class Actions {
    static readonly Action[] actions = {
        () => string.Format("{0:N2} {1}", 1.5, DateTime.UtcNow.Ticks),
        () => new List<string> { "b", "a" }.Sort(StringComparer.OrdinalIgnoreCase),
        () => Convert.ToBase64String(System.Text.Encoding.UTF32.GetBytes(Guid.NewGuid().ToString("B"))),
        () => decimal.Parse("1.25").ToString("C"),
        () => DateTime.Parse("2001-02-03 04:05").ToLongDateString(),
        () => TimeSpan.Parse("1:02:03").ToString("g"),
        () => System.Security.Cryptography.SHA512.Create().ComputeHash(new byte[1]),
        () => typeof(string).GetMethods()[0].GetCustomAttributes(true),
        () => new System.Globalization.CultureInfo("fr-FR").DateTimeFormat.GetAllDateTimePatterns(),
    };

    static void Main() {
        int next = 0;
        Console.WriteLine("ready");
        for (string line; next < actions.Length && (line = Console.ReadLine()) != null;) {
            actions[line == "again" ? next - 1 : next++]();
            Console.WriteLine("done");
        }
    }
}
