# Runs one short Thread after another, until its input ends. Each has a method of its own.
def work = 20_000.times { _1 * 3 } && sleep(0.001)
def short = work
def nameless = work
def left = work
def right = work

long = "a name that is too long for the kernel"
names = { short: "short", nameless: nil, left: "#{long}: left", right: "#{long}: right" }
deadline = Time.now + 120
until IO.select([$stdin], nil, nil, 0) || Time.now > deadline
  names.each do |job, name|
    Thread.new do
      Thread.current.name = name if name
      send(job)
    end.join
  end
end
