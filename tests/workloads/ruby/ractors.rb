# Three ractors with a named thread each, and a main one that compacts. It ends with its input.
def step0 = (count = 0; count += 1 while count < 100_000)
def step1 = 5000.times { "garbage" * 3 }
def step2 = 5000.times { [_1] * 9 }
def job0 = (step0; sleep 0.001)
def job1 = (step1; sleep 0.001)
def job2 = (step2; sleep 0.001)

3.times do |number|
  Ractor.new(number) do |own|
    Thread.current.name = "worker #{own}"
    loop { __send__("job#{own}") }
  end
end
deadline = Time.now + 120
GC.compact until IO.select([$stdin], nil, nil, 0.2) || Time.now > deadline
exit! 0
