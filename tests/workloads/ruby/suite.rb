# The workload of the shared suite, for every Ruby: see docs/adding-a-runtime.md.
ARRIVED = Queue.new

def probe
  ARRIVED << true
  sleep 300
end

module Shop
  module Priced
    def price; probe; end
  end

  class Base
    def self.inherited(heir)
      40.times { heir.instance_variable_set("@setting#{_1}", _1) } if heir.name
    end
  end

  class Cart < Base
    include Priced
    prepend(Module.new { def total; super; end })

    def self.open; new.total; end
    def total; checked; end
    alias checked price
  end

  def self.visit; Cart.open; end
end

class Odd
  def café; кириллица; end
  def кириллица; 𠀀; end
  def 𠀀; self[0] = 1; end
  def []=(_, _); self + 1; end
  def +(_); not_there; end
  def method_missing(_); a_name_that_is_too_long_to_lie_in_a_small_object_or_to_be_hashed_as_a_whole; end
  def a_name_that_is_too_long_to_lie_in_a_small_object_or_to_be_hashed_as_a_whole; made; end
  define_method(:made) { probe }
end

class Matcher
  def match; "a" =~ /a/ && [0].each_entry { probe }; end
end

def descend(depth)
  depth.zero? ? probe : descend(depth - 1)
end

def descend_through_c(depth)
  depth.zero? ? probe : (1..1).each { descend_through_c(depth - 1) }
end

def compare; probe; end

def callback
  word = Fiddle::TYPE_VOIDP
  qsort = Fiddle::Function.new(Fiddle.dlopen(nil)["qsort"], [word] * 4, Fiddle::TYPE_VOID)
  qsort.call(+"ba", 2, 1, Fiddle::Closure::BlockCaller.new(Fiddle::TYPE_INT, [word] * 2) { compare })
end

# Each of its calls is at another place in the table of lines.
eval "def long(at)\n#{(0...400).map { "probe if at == #{_1}\n" }.join}end", binding, "long.rb"
eval "def nested; #{'tap { ' * 40}probe#{' }' * 40}; end", binding, "nested.rb"

SCENES = {
  classes: -> { Shop.visit },
  names: -> { Odd.new.café },
  matched: -> { Matcher.new.match },
  blocks: lambda {
    [0].each_with_index do
      1.times do
        tap { probe }
      end
    end
  },
  nested: -> { nested },
  callback: -> { callback },
  rescued: lambda {
    begin
      raise "first"
    rescue RuntimeError
      begin
        raise "second"
      ensure
        probe
      end
    end
  },
  evaluated: -> { eval "\n\nclass Object; instance_eval 'probe'; end", binding, "made up.rb", 40 },
  fiber: -> { Fiber.new { descend(2) }.resume },
  enumerator: -> { Enumerator.new { probe; _1 << 1 }.next },
  deep: -> { descend(1020) },
  deep_in_c: -> { descend_through_c(40) },
  too_deep: -> { descend(3000) },
  **[0, 4, 5, 6, 50, 51, 399].to_h { |at| [:"long#{at}", -> { long(at) }] }
}

def move_all_that_can_move
  return GC.compact if RUBY_VERSION < "3.0"

  more_room = RUBY_VERSION < "3.2" ? :double_heap : :expand_heap
  GC.verify_compaction_references(more_room => true, toward: :empty)
end

def park(*scenes)
  require "fiddle"
  require "json"
  trap("QUIT", "SYSTEM_DEFAULT")
  threads = scenes.map { |scene| Thread.new(&SCENES.fetch(scene.to_sym).then { |job| proc { job[] } }) }
  threads.zip(scenes) { |thread, scene| ARRIVED.pop && thread.name = scene }
  Thread.pass until threads.all?(&:stop?)
  move_all_that_can_move
  backtraces = threads.to_h { [_1.name, _1.backtrace_locations.reverse] }
  puts backtraces.transform_values { |all| all.map { |at| [at.label, at.lineno, at.path] } }.to_json
  $stdout.flush
  $stdin.read
  exit! 0
end

def clock; Process.clock_gettime(Process::CLOCK_MONOTONIC); end

def drive(number)
  source = "\n" * (number % 50) + <<~RUBY
    class Made#{number}; def made#{number}_0; made#{number}_1; end
    def made#{number}_1; made#{number}_2; end
    def made#{number}_2; count = 0; count += 1 while count < 30_000; end; end
  RUBY
  RubyVM::InstructionSequence.compile(source, "made#{number}.rb").eval
  made = Object.const_get("Made#{number}")
  3.times { GC.start(full_mark: false) } if number % 64 == 0 # It grows old, and is then freed.
  made.new.__send__("made#{number}_0")
  Object.__send__(:remove_const, "Made#{number}")
end

def churn(seconds)
  deadline = clock + seconds.to_f
  number = 0
  while clock < deadline
    drive(number += 1)
    GC.start(full_mark: number % 128 == 8) if number % 8 == 0
    GC.compact if number % 500 == 0
  end
end

def measure(seconds)
  short = all = 0.0
  last = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  deadline = last + seconds
  while last < deadline
    now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    gap = now - last
    last = now
    next if gap < 1e-6

    all += gap
    short += gap if gap < 200e-6
  end
  printf "gaps %.9f %.9f\n", short, all
end

def spin(depth, seconds)
  outermost = depth.to_i - 4
  levels = (1..outermost).map { "def level#{_1}(seconds); level#{_1 - 1}(seconds); end\n" }
  eval "class Levels; alias level0 measure\n#{levels.join}end", TOPLEVEL_BINDING, "levels.rb"
  Levels.new.__send__("level#{outermost}", seconds.to_f)
end

__send__(*ARGV)
