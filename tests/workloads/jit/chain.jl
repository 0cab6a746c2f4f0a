# Spends its time in inner(), which only middle() calls, which only outer() calls.
@noinline function inner(value)
    for _ in 1:20_000
        value = value * 31 + (value >>> 7)
    end
    value
end

@noinline middle(value) = inner(value) + 1
@noinline outer(value) = middle(value) + 1

println(sum(outer, 1:30_000))
