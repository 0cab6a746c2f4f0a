// gaps.c under frames of .NET's library. usage: Stack SECONDS
using System;
using System.Collections.Concurrent;
using System.Diagnostics;
using System.Globalization;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text.Json;
using System.Text.RegularExpressions;

record Item(string Seconds)
{
    public long Price => new Lazy<long>(Spin).Value;

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    long Spin()
    {
        long shortNs = 0, allNs = 0, last = Stopwatch.GetTimestamp();
        long end = last + (long)(double.Parse(Seconds, CultureInfo.InvariantCulture) * 1e9);
        for (long gap; last < end; last += gap) {
            gap = Stopwatch.GetTimestamp() - last;
            allNs += gap >= 1000 ? gap : 0;
            shortNs += gap is >= 1000 and < 200000 ? gap : 0;
        }
        Console.WriteLine(FormattableString.Invariant($"gaps {shortNs / 1e9:F9} {allNs / 1e9:F9}"));
        return 0;
    }
}

static class Stack
{
    static string Render(string seconds) => JsonSerializer.Serialize(new[] { new Item(seconds) });

    static void Main(string[] arguments)
    {
        var pages = new ConcurrentDictionary<string, string>();
        _ = arguments.Select(text => Regex.Replace(text, ".+", at => pages.GetOrAdd(at.Value, Render)))
                .ToList();
    }
}
