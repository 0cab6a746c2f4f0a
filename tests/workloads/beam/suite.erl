%% The workload of the shared suite, for every OTP: see docs/adding-a-runtime.md.
-module(suite).
-export([main/1, wide/6]).
-nifs([block/1, block_dirty/1, say/1, await_input/0, burn/1, burn_dirty/1]).
-on_load(load/0).

load() -> erlang:load_nif(filename:join(filename:dirname(code:which(?MODULE)), "suite"), 0).

block(_) -> erlang:nif_error(missing).
block_dirty(_) -> erlang:nif_error(missing).
say(_) -> erlang:nif_error(missing).
await_input() -> erlang:nif_error(missing).
burn(_) -> erlang:nif_error(missing).
burn_dirty(_) -> erlang:nif_error(missing).

main(["park" | Scenes]) -> start(1, fun() -> park([list_to_atom(S) || S <- Scenes]) end);
main(["churn", Seconds]) -> churn(1, deadline(Seconds)), halt();
main(["mix", Seconds]) -> mix(deadline(Seconds)), halt();
main(["spin", Depth, Seconds]) -> spin(list_to_integer(Depth), Seconds), halt().

deadline(Seconds) ->
    {Number, _} = string:to_float(Seconds ++ ".0"),
    clock() + round(Number * 1.0e9).

clock() -> erlang:monotonic_time(nanosecond).

%% A NIF that blocks takes its scheduler along, so each scene has one of its own.
start(Scheduler, Work) -> spawn_opt(Work, [{scheduler, Scheduler}]).

park(Scenes) ->
    register(parker, self()),
    os:set_signal(sigquit, default),
    erlang:system_flag(backtrace_depth, 64),
    _ = json(warm, [{a, b, 0, []}]),
    Count = length(Scenes),
    Parts = [begin start(N, fun() -> scene(S), ok end), receive Json -> Json end end
             || {N, S} <- lists:zip(lists:seq(2, Count + 1), Scenes)],
    say(iolist_to_binary(["{", lists:join(",", Parts), "}\n"])),
    await_input().

json(Scene, Frames) ->
    Rows = [io_lib:format("[\"~s:~s/~b\",~b]", [M, F, A, proplists:get_value(line, Place, 0)])
            || {M, F, A, Place} <- lists:reverse(Frames)],
    io_lib:format("\"~s\":[~s]", [Scene, lists:join(",", Rows)]).

note(Scene, Nif) ->
    {_, [_Note | Callers]} = process_info(self(), current_stacktrace),
    parker ! json(Scene, [{?MODULE, Nif, 1, []} | Callers]).

scene(nif) ->
    try lists:foldl(fun(_, Sum) -> Sum + probe(nif) end, 0, [1, 2])
    catch throw:Reason -> Reason
    end;
scene(dirty) ->
    lists:map(fun(_) -> 1 + block_dirty(note(dirty, block_dirty)) end, [1]);
scene(deep) ->
    1 + even(1020).

probe(Scene) -> 1 + block(note(Scene, block)).

%% A backtrace leaves out a frame that is just like the one before.
even(0) -> 1 + probe(deep);
even(Depth) -> 1 + odd(Depth - 1).
odd(Depth) -> 1 + even(Depth - 1).

load(Name, Lines) ->
    Forms = [begin
                 {ok, Tokens, _} = erl_scan:string(lists:flatten(Text), Line),
                 element(2, erl_parse:parse_form(Tokens))
             end || {Line, Text} <- Lines],
    Head = [{attribute, 1, file, {atom_to_list(Name) ++ ".erl", 1}}, {attribute, 1, module, Name}],
    {ok, _, Code} = compile:forms(Head ++ Forms, [export_all, no_copt, no_ssa_opt]),
    {module, _} = erlang:load_module(Name, Code).

churn(Number, End) ->
    drive(Number),
    clock() < End andalso churn(Number + 1, End).

drive(Number) ->
    Name = "made" ++ integer_to_list(Number),
    Module = list_to_atom(Name),
    Line = Number rem 50,
    load(Module, [{Line + 1, [Name, "_0(N) -> 1 + ", Name, "_1(N)."]},
                  {Line + 2, [Name, "_1(N) -> N + ", Name, "_2(N)."]},
                  {Line + 3, [Name, "_2(0) -> 0; ", Name, "_2(N) -> ", Name, "_2(N - 1)."]}]),
    Module:(list_to_atom(Name ++ "_0"))(10000000),
    erlang:delete_module(Module),
    erlang:purge_module(Module).

spin(Depth, Seconds) ->
    Outermost = Depth - 4,
    Levels = [{N + 2, io_lib:format("level~b(F) -> {level~b(F)}.", [N, N - 1])}
              || N <- lists:seq(1, Outermost)],
    load(levels, [{2, "level0(F) -> {F()}."} | Levels]),
    Leaf = fun() -> measure(clock(), deadline(Seconds), 0, 0) end,
    levels:(list_to_atom("level" ++ integer_to_list(Outermost)))(Leaf).

measure(Last, End, Short, All) when Last >= End ->
    io:format("gaps ~.9f ~.9f~n", [Short / 1.0e9, All / 1.0e9]);
measure(Last, End, Short, All) ->
    Now = clock(),
    case Now - Last of
        Gap when Gap < 1000 -> measure(Now, End, Short, All);
        Gap when Gap < 200000 -> measure(Now, End, Short + Gap, All + Gap);
        Gap -> measure(Now, End, Short, All + Gap)
    end.

%% Each way for generated code to reach C, and frames that are made on the return addresses which
%% others have left. tests/runtime/beam knows who calls whom.
mix(End) ->
    Big = lists:seq(1, 70000), % Enough for its collection to take a dirty scheduler.
    in_nif(), in_dirty_nif(), in_bif(), in_arithmetic(1 bsl 4000, 500), in_collector(Big),
    leftovers(200000, {Big}),
    clock() < End andalso mix(End).

in_nif() -> {burn(1000000)}.
in_dirty_nif() -> {burn_dirty(1000000)}.
in_bif() -> {erlang:md5(<<0:4000000>>)}.

in_arithmetic(_, 0) -> ok;
in_arithmetic(Big, Count) -> put(big, Big * (Big + Count)), in_arithmetic(Big, Count - 1).

in_collector(Big) -> erlang:garbage_collect(), hd(Big).

leftovers(0, _) -> ok;
leftovers(Count, Term) ->
    chain1(Count),
    wide(Count, Term, Count, Count, Term, Term),
    leftovers(Count - 1, Term).

chain1(N) -> 1 + chain2(N).
chain2(N) -> 1 + chain3(N).
chain3(N) -> 1 + chain4(N).
chain4(N) -> N + 1.

wide(A, B, C, D, E, F) ->
    First = inner(A),
    First =:= B orelse C =/= D orelse E =/= F.

inner(N) -> N + 1.
