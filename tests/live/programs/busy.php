<?php
// busy.php truth: prints every stack that it has. busy.php SECONDS: works. Each function is one line.

define('TRUTH', $argv[1] === 'truth');
$seen = [];

function note(): void
{
    $calls = [...debug_backtrace(), ['function' => '{main}']];
    $frames = [];
    for ($i = 1; $i < count($calls); $i++) {
        $class = isset($calls[$i]['class']) ? $calls[$i]['class'] . '::' : '';
        $frames[] = $class . $calls[$i]['function'] . ':' . ($calls[$i - 1]['line'] ?? 0);
    }
    $GLOBALS['seen'][implode(';', array_reverse($frames))] = 1;
}

function spin($turns) { TRUTH && note(); while ($turns > 0) { $turns--; } return 0; }
function recurse($depth) { TRUTH && note(); return $depth ? recurse($depth - 1) : spin(200); }
function fail() { TRUTH && note(); spin(50); throw new Exception(); }
function catching() { TRUTH && note(); try { fail(); } catch (Exception) { spin(50); } }
function produce() { for ($i = 0; $i < 3; $i++) { TRUTH && note(); yield spin(50); } }
function delegate() { TRUTH && note(); yield from produce(); }
function generating() { TRUTH && note(); foreach (delegate() as $value) { spin(20); } }
function sorting() { TRUTH && note(); $items = [3, 1, 2]; usort($items, function ($a, $b) { TRUTH && note(); return spin(50) + $a - $b; }); }
function oneRound() { TRUTH && note(); recurse(8); catching(); generating(); sorting(); }
function work($stop) { TRUTH && note(); while (microtime(true) < $stop) { oneRound(); } }

work(microtime(true) + (TRUTH ? 0.3 : (float) $argv[1]));
echo implode("\n", array_keys($seen));
