// An assembly that Suite.cs renames, loads and unloads.
using System;

public static class Plugin
{
    public static int madeNNNNNN_0(Func<int> work) => madeNNNNNN_1(work) + 1;
    static int madeNNNNNN_1(Func<int> work) => madeNNNNNN_2(work) + 1;
    static int madeNNNNNN_2(Func<int> work) => work() + 1;
}
