<?php
// Calls of every kind. Each function is on one line, and begins by noting its stack if asked to.
// Given `truth` it prints those stacks, given `steps` it takes one turn between two SIGSTOPs, and
// given `loop` it takes turns for two minutes and a half.
$stacks = [];
define("TRUTH", $argv[1] == "truth");
function note()
{
    $frames = [];
    $calls = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
    foreach ($calls as $at => $call) {
        $caller = $calls[$at + 1] ?? ["function" => "{main}"];
        $name = (isset($caller["class"]) ? "$caller[class]::" : "") . $caller["function"];
        $frames[] = [$name == "eval" ? "{eval}" : $name, $call["line"] ?? 0];
    }
    $GLOBALS["stacks"][] = array_reverse($frames);
}

class Cart
{
    function __construct() { TRUTH && note(); leaf(1); }
    function __destruct() { TRUTH && note(); leaf(2); }
    function __get($name) { TRUTH && note(); return $this->missing(); }
    function __call($name, $arguments) { TRUTH && note(); return leaf(3); }
}

function leaf($n) { TRUTH && note(); for ($sum = 0; $n; $n--) $sum += $n; return $sum; }
function recur($n) { TRUTH && note(); return $n ? recur($n - 1) + 1 : leaf(4); }
function each_item($item) { TRUTH && note(); $cart = new Cart(); return $cart->total; }
function inner() { TRUTH && note(); yield leaf(5); yield from [1]; }
function outer() { TRUTH && note(); yield from inner(); leaf(6); }
function shared() { TRUTH && note(); yield 1; TRUTH && note(); yield 2; }
function advance($items) { TRUTH && note(); $items->next(); }
// Two lines, so that the link which the first leaves in the generator would show on the second.
function relay() { TRUTH && note(); foreach ($items = shared() as $item) break;
    advance($items); }
function fail($error) { TRUTH && note(); throw $error; }
function recover($error) { TRUTH && note(); try { array_map("fail", [$error]); } catch (Error $error) { leaf(7); } }
function pause() { TRUTH && note(); while (true) { Fiber::suspend(leaf(8)); TRUTH && note(); } }
function turn($error, $fiber) { TRUTH && note(); recur(2); array_map("each_item", [1]); foreach (outer() as $item); relay(); recover($error); $fiber && $fiber->resume(); }
function turns($count, $end) { TRUTH && note(); [$error, $fiber] = $GLOBALS["things"]; while ($count-- && (!$end || time() < $end)) turn($error, $fiber); }

$things = [new Error(), class_exists("Fiber") ? new Fiber("pause") : null];
$things[1] && $things[1]->start();
$stop = $argv[1] == "steps" ? 19 : 0;
foreach ([0, $stop] as $signal) { posix_kill(getmypid(), $signal); turns(...$argv[1] == "loop" ? [-1, time() + 75] : [1, 0]); posix_kill(getmypid(), $signal); }
echo json_encode($stacks);
