%% gaps.c under frames of Erlang's compiler and interpreter. usage: erl -run stack main SECONDS
-module(stack).
-export([main/1, parse_transform/2, spin/1]).

main([Seconds]) ->
    Options = [{parse_transform, ?MODULE}, {seconds, Seconds}, no_spawn_compiler_process],
    {ok, _, _} = compile:forms([{attribute, 1, module, order}], Options),
    halt().

parse_transform(Forms, Options) ->
    Text = ["[lists:map(fun(Items) -> maps:map(fun(_, Seconds) -> {[stack:spin(Seconds)]} end,",
            " Items) end, [#{item => ", proplists:get_value(seconds, Options), "}]) || _ <- [1]]."],
    {ok, Tokens, _} = erl_scan:string(lists:flatten(Text)),
    {ok, Expressions} = erl_parse:parse_exprs(Tokens),
    {value, _, _} = erl_eval:exprs(Expressions, []),
    Forms.

spin(Seconds) ->
    Now = erlang:monotonic_time(nanosecond),
    spin(Now, Now + round(Seconds * 1.0e9), 0, 0).

spin(Last, End, Short, All) when Last >= End ->
    io:format("gaps ~.9f ~.9f~n", [Short / 1.0e9, All / 1.0e9]);
spin(Last, End, Short, All) ->
    case erlang:monotonic_time(nanosecond) - Last of
        Gap when Gap < 1000 -> spin(Last + Gap, End, Short, All);
        Gap when Gap < 200000 -> spin(Last + Gap, End, Short + Gap, All + Gap);
        Gap -> spin(Last + Gap, End, Short, All + Gap)
    end.
