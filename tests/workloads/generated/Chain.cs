// Main > Outer > Middle > Leaf, which has no frame, until the input ends.
using System;
using System.Runtime.CompilerServices;
using System.Threading;

class Chain
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Leaf(long seed)
    {
        for (int i = 0; i < 100000; i++)
            seed = seed * 7 % 1000003 + i;
        return seed;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Middle(long seed) => Leaf(seed) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Outer(long seed) => Middle(seed) + 1;

    static void Main()
    {
        new Thread(() => { Console.In.ReadToEnd(); Environment.Exit(0); }).Start();
        for (long end = Environment.TickCount64 + 150000; Environment.TickCount64 < end;)
            Outer(end);
    }
}
