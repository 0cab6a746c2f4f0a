# Makes methods and classes at the addresses of those that it has dropped, and has the collector
# move them. Each is only ever called by the one of its number. It ends when its input closes.
Thread.new { exit!(IO.select([$stdin], nil, nil, 150) ? 0 : 1) }

def collect(number) = number % 2000 == 0 ? GC.compact : GC.start(full_mark: false)

number = 0
while number += 1
  eval <<~RUBY, binding, "made#{number}.rb"
    class Made#{number}
      def outer#{number} = inner#{number}
      def inner#{number}(count = 0) = (count += 1 while count < 20_000)
    end
    Made#{number}.new.outer#{number}
  RUBY
  Object.send(:remove_const, "Made#{number}")
  collect(number) if number % 20 == 0
end
