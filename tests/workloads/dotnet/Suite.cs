// The workload of the shared suite, for every .NET: see docs/adding-a-runtime.md.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Shop;

public static unsafe partial class Suite
{
    [DllImport("libc.so.6")] static extern uint sleep(uint seconds);
    [DllImport("libc.so.6")] static extern nint signal(int number, nint handler);
    [DllImport("libc.so.6")]
    static extern void qsort(int* items, nint count, nint size, delegate* unmanaged<int*, int*, int> compare);

    static readonly List<string> backtraces = new();
    static readonly SemaphoreSlim arrived = new(0);
    static long sink;

    static string Describe(StackFrame frame)
    {
        MethodBase method = frame.GetMethod();
        string type = method.DeclaringType?.FullName.Replace('+', '.');
        return $"[\"{(type == null ? "" : type + ".")}{method.Name}\",{frame.GetFileLineNumber()}]";
    }

    [MethodImpl(NoInlining)]
    static uint NoteCallers()
    {
        var frames = Enumerable.Reverse(new StackTrace(1, true).GetFrames()).Select(Describe);
        backtraces.Add($"\"{Thread.CurrentThread.Name}\":[{string.Join(",", frames)}]");
        arrived.Release();
        return 300;
    }

    [MethodImpl(NoInlining)]
    public static int Probe()
    {
        return (int)sleep(NoteCallers()) + 1;
    }

    [UnmanagedCallersOnly]
    static int Compare(int* a, int* b) => Probe() + 1;

    [MethodImpl(NoInlining)]
    static void Callback()
    {
        int* items = stackalloc int[2];
        qsort(items, 2, sizeof(int), &Compare);
    }

    [MethodImpl(NoInlining)]
    static int Descend(int depth) => (depth > 0 ? Descend(depth - 1) : Probe()) ^ depth;

    static void Deep() => sink = Descend(1021);

    // Its instance for a struct of ours is loaded by our module, though its code is the library's.
    struct Item : IComparable<Item>
    {
        public int CompareTo(Item other) => Probe() + 1;
    }

    class Shelf<T>
    {
        [MethodImpl(NoInlining)]
        public void Sort<U>(List<U> items)
        {
            items.Sort();
            sink++;
        }
    }

    // Compare's caller is precompiled.
    static void Generic() =>
        Array.Sort(new[] { "a", "b" }, (a, b) => {
            new Shelf<string>().Sort(new List<Item> { new(), new() });
            return 0;
        });

    // The loop moves to optimized code as it runs, and the frame then grows by an unknown amount.
    [MethodImpl(NoInlining)]
    static void Replaced()
    {
        for (int i = 0; i < 200000; i++) {
            if (i == 190000)
                sink += Grown(i / 100);
        }
    }

    [MethodImpl(NoInlining)]
    static int Grown(int size)
    {
        byte* bytes = stackalloc byte[size];
        return Looping() + bytes[size / 2];
    }

    [MethodImpl(NoInlining)]
    static int Looping()
    {
        for (int i = 0; i < 2; i++)
            sink += Probe();
        return 0;
    }

    static DynamicMethod Calling(string name, MethodInfo callee)
    {
        var method = new DynamicMethod(name, typeof(int), null, typeof(Suite));
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Call, callee);
        code.Emit(OpCodes.Ldc_I4_1);
        code.Emit(OpCodes.Add);
        code.Emit(OpCodes.Ret);
        return method;
    }

    static void Dynamic() =>
        sink = Calling("emitted", typeof(Suite).GetMethod("Probe")).CreateDelegate<Func<int>>()();

    static void Park(string[] scenes)
    {
        var all = new Dictionary<string, ThreadStart> {
            ["callback"] = Callback, ["deep"] = Deep, ["generic"] = Generic,
            ["replaced"] = Replaced, ["dynamic"] = Dynamic,
        };
        foreach (string scene in scenes) {
            new Thread(all[scene]) { Name = scene, IsBackground = true }.Start();
            arrived.Wait();
        }
        Stream input = Console.OpenStandardInput();
        Console.Write(" "); // It installs its handlers.
        signal(3, 0); // SIGQUIT dumps the core,
        signal(18, 0); // and SIGCONT ends no sleep.
        Console.WriteLine($"{{{string.Join(",", backtraces)}}}");
        input.ReadByte();
    }

    [MethodImpl(NoInlining | AggressiveOptimization)]
    public static int Burn()
    {
        long seed = sink;
        for (int i = 0; i < 500000; i++)
            seed = seed * 7 % 1000003 + i;
        return (int)seed;
    }

    [MethodImpl(NoInlining)]
    static void drive(int number)
    {
        MethodInfo method = typeof(Suite).GetMethod("Burn");
        for (int level = 2; level >= 0; level--)
            method = Calling($"made{number:D6}_{level}", method);
        sink = method.CreateDelegate<Func<int>>()();
    }

    // The same with an assembly, in which only the names differ from one time to the next.
    [MethodImpl(NoInlining)]
    static void drive(int number, byte[] image)
    {
        byte[] bytes = (byte[])image.Clone();
        byte[] name = System.Text.Encoding.ASCII.GetBytes($"made{number:D6}");
        for (int at; (at = bytes.AsSpan().IndexOf("madeNNNNNN"u8)) >= 0;)
            name.CopyTo(bytes, at);
        var context = new AssemblyLoadContext(null, isCollectible: true);
        Type type = context.LoadFromStream(new MemoryStream(bytes)).GetType("Plugin");
        var entry = type.GetMethod($"made{number:D6}_0").CreateDelegate<Func<Func<int>, int>>();
        sink = entry(Burn);
        context.Unload();
    }

    static long Deadline(string seconds) =>
        Stopwatch.GetTimestamp() + (long)(double.Parse(seconds, CultureInfo.InvariantCulture) * 1e9);

    static void Churn(long end)
    {
        byte[] plugin = File.ReadAllBytes(Path.Combine(AppContext.BaseDirectory, "Plugin.dll"));
        for (int number = 1; Stopwatch.GetTimestamp() < end; number++) {
            if (number % 2 == 0)
                drive(number);
            else
                drive(number, plugin);
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    [MethodImpl(NoInlining | AggressiveOptimization)]
    static int Measure(long end)
    {
        long shortGaps = 0, allGaps = 0;
        for (long last = Stopwatch.GetTimestamp(), now; last < end; last = now) {
            now = Stopwatch.GetTimestamp();
            allGaps += now - last >= 1000 ? now - last : 0;
            shortGaps += now - last is >= 1000 and < 200000 ? now - last : 0;
        }
        Console.WriteLine(FormattableString.Invariant($"gaps {shortGaps / 1e9:F9} {allGaps / 1e9:F9}"));
        return 0;
    }

    // Methods with and without a frame, reached through each kind of stub, in every tier.
    // tests/runtime/dotnet knows who calls whom.
    interface IShape { long Area(long seed); }
    class Square : IShape { [MethodImpl(NoInlining)] public long Area(long seed) => Leaf(seed) + 1; }
    class Circle : IShape { [MethodImpl(NoInlining)] public long Area(long seed) => Leaf(seed + 1); }
    static readonly IShape[] shapes = { new Square(), new Circle() };
    static readonly object[] kept = new object[2];

    [MethodImpl(NoInlining)]
    static long Leaf(long seed) => seed * 7 + 1;

    [MethodImpl(NoInlining)]
    static long Middle(long seed)
    {
        kept[seed & 1] = shapes;
        return shapes[seed & 1].Area(seed) + Leaf(seed);
    }

    [MethodImpl(NoInlining)]
    static long Outer(long seed)
    {
        for (int i = 0; i < 1000; i++)
            seed += Middle(seed + i);
        return seed;
    }

    static void Main(string[] arguments)
    {
        if (arguments[0] == "number")
            Numbering.WritePdb(arguments[1]);
        if (arguments[0] == "park")
            Park(arguments[1..]);
        if (arguments[0] == "churn")
            Churn(Deadline(arguments[1]));
        if (arguments[0] == "spin")
            level0(int.Parse(arguments[1]) - 3, Deadline(arguments[2]));
        for (long end = arguments[0] == "mix" ? Deadline(arguments[1]) : 0; Stopwatch.GetTimestamp() < end;)
            sink = Outer(sink);
    }
}
