<?php
// gaps.c under frames of Twig. usage: stack.php INCLUDE_FOLDER SECONDS
error_reporting(E_ERROR);
spl_autoload_register(fn($name) => require "$argv[1]/" . strtr($name, "\\", "/") . ".php");

function spin(float $seconds)
{
    $short = $all = 0;
    for ($last = hrtime(true), $end = $last + $seconds * 1e9; $last < $end; $last += $gap) {
        $gap = hrtime(true) - $last;
        $all += $gap >= 1000 ? $gap : 0;
        $short += $gap >= 1000 && $gap < 200000 ? $gap : 0;
    }
    fprintf(STDOUT, "gaps %.9f %.9f\n", $short / 1e9, $all / 1e9);
}

$twig = new Twig\Environment(new Twig\Loader\ArrayLoader([
    "site" => "{% block body %}{% endblock %}",
    "page" => "{% extends 'site' %}{% block body %}{% block main %}{% endblock %}{% endblock %}",
    "order" => "{% extends 'page' %}{% block main %}{{ include('items') }}{% endblock %}",
    "items" => "{% import 'forms' as forms %}{{ forms.field(seconds) }}",
    "forms" => "{% macro field(seconds) %}{{ spin(seconds) }}{% endmacro %}",
]));
$twig->addFunction(new Twig\TwigFunction("spin", "spin"));
$twig->render("order", ["seconds" => (float) $argv[2]]);
