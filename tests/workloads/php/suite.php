<?php
// The workload of the shared suite: see docs/adding-a-runtime.md.
namespace {
    // Prints its callers, and returns how much to read.
    function note_callers(): int
    {
        $frames = [["fread", 0]];
        $calls = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
        foreach ($calls as $at => $call) {
            $caller = $calls[$at + 1] ?? ["function" => "require"];
            $name = (isset($caller["class"]) ? "$caller[class]::" : "") . $caller["function"];
            $frames[] = [["require" => "{main}", "eval" => "{eval}"][$name] ?? $name, $call["line"] ?? 0];
        }
        echo json_encode([$GLOBALS["argv"][2] => array_reverse($frames)]), "\n";
        return 1;
    }

    // It runs a loop first, so that a JIT compiles it.
    function probe()
    {
        for ($turn = 0; $turn <= 1000; $turn++) {
            $last = $turn == 1000;
        }
        fread(STDIN, note_callers());
        exit(0);
    }

    // Its destructor runs when the frame of this is gone, but not the native one.
    function compare($a, $b)
    {
        $cart = new Shop\Cart();
        return 0;
    }

    function callback()
    {
        $pair = [1, 2];
        usort($pair, "compare");
    }

    function delegate(int $depth)
    {
        yield from $depth ? delegate($depth - 1) : first_and_probe();
    }

    function first_and_probe()
    {
        yield 1;
        probe();
    }

    function descend(int $depth)
    {
        if ($depth) {
            descend($depth - 1);
        }
        foreach (delegate(300) as $item) {
        }
    }

    function deep()
    {
        if (!class_exists("Fiber")) {
            descend(720);
        }
        $fiber = new Fiber(function () {
            Fiber::suspend();
            descend(720);
        });
        $fiber->start();
        $fiber->resume();
    }

    function park(string $scene)
    {
        set_time_limit(300);
        $scene();
    }

    function drive(int $number)
    {
        $source = str_repeat("\n", $number % 50);
        $source .= "function made{$number}_0() { made{$number}_1(); }\n";
        $source .= "function made{$number}_1() { made{$number}_2(); }\n";
        $source .= "function made{$number}_2() { for (\$i = 0; \$i < 100000; \$i++); }\n";
        eval($source);
        ("made{$number}_0")();
    }

    // One request of many, since nothing else frees a function. The count is kept in a file.
    function churn(float $seconds)
    {
        $state = fopen(getenv("FOLDER") . "/churn" . getmypid(), "c+");
        [$number, $end] = $state ? json_decode(fgets($state)) ?? [0, time() + $seconds] : [0, 0];
        if (time() > $end) {
            posix_kill(getmypid(), 9);
        }
        rewind($state);
        fputs($state, json_encode([++$number, $end]));
        // Only a request that has asked for its time has one.
        if ($number % 4) {
            eval('$_SERVER;');
        }
        drive($number);
    }

    function level0(float $seconds)
    {
        $short = $all = 0;
        for ($last = hrtime(true), $end = $last + $seconds * 1e9; $last < $end; $last = $now) {
            $gap = ($now = hrtime(true)) - $last;
            if ($gap >= 1000) {
                $all += $gap;
                $short += $gap < 200000 ? $gap : 0;
            }
        }
        printf("gaps %.9f %.9f\n", $short / 1e9, $all / 1e9);
    }

    function spin(int $depth, float $seconds)
    {
        $source = "";
        for ($level = 1; $level <= $depth - 3; $level++) {
            $source .= "function level$level(\$seconds) { level" . ($level - 1) . "(\$seconds); }\n";
        }
        file_put_contents($levels = tempnam(sys_get_temp_dir(), "levels"), "<?php $source");
        require $levels;
        unlink($levels);
        ("level" . ($depth - 3))($seconds);
    }
}

namespace Shop {
    class Items extends \ArrayIterator
    {
        public function next(): void
        {
            $this->total;
        }

        public function __get($name)
        {
            return $this->missing();
        }

        public function __call($name, $arguments)
        {
            eval("\n\nrequire '" . __DIR__ . "/included.php';");
        }
    }

    class Cart
    {
        public static function items()
        {
            yield from new Items([1, 2]);
        }

        public function __destruct()
        {
            array_map(function ($items) {
                foreach ($items as $item) {
                }
            }, [self::items()]);
        }
    }
}

namespace {
    $arguments = PHP_SAPI == "cli" ? array_slice($argv, 1) : explode(" ", getenv("ARGUMENTS"));
    array_shift($arguments)(...$arguments);
}
