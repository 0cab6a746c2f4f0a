# Threads at known places, and Ruby's own account of their stacks as one line of JSON.
#
#     scenes.rb park SCENE...   each scene's thread sleeps in its place
#     scenes.rb spin SCENE...   they take turns to spin there, and the account comes at the end
#
# It ends when its input closes.
require "fiddle"
require "json"
require "set"

PARKS = ARGV.shift == "park"
STACKS = Set.new

def account(locations)
  locations.reverse.map { [_1.label, _1.absolute_path || _1.path, _1.lineno] }
end

def spin
  count = 0
  count += 1 while count < 150_000
end

def probe
  STACKS << account(caller_locations) unless PARKS
  PARKS ? sleep : spin
end

module Shop
  module Priced
    def price = probe
  end

  class Cart
    include Priced
    prepend(Module.new { def total = super })

    def self.open = new.total
    def total = checked
    alias checked price
  end

  def self.visit = Cart.open
end

class Odd
  def café = кириллица
  def кириллица = 𠀀
  def 𠀀 = self[0] = 1

  def []=(_, _)
    self + 1
  end

  def +(_) = not_there
  def method_missing(_) = a_name_that_is_too_long_to_lie_in_its_string_object_or_to_be_hashed_whole
  def a_name_that_is_too_long_to_lie_in_its_string_object_or_to_be_hashed_whole = made
  define_method(:made) { probe }
end

class Matcher
  def match = "a" =~ /a/ && [0].each { probe }
end

def descend(depth) = depth.zero? ? probe : descend(depth - 1)
def descend_through_c(depth) = depth.zero? ? probe : 1.times { descend_through_c(depth - 1) }

LIBC = Fiddle.dlopen(nil)
WORD = Fiddle::TYPE_VOIDP
QSORT = Fiddle::Function.new(LIBC["qsort"], [WORD] * 4, Fiddle::TYPE_VOID, need_gvl: true)
COMPARE = Fiddle::Closure::BlockCaller.new(Fiddle::TYPE_INT, [WORD] * 2) { probe || 0 }

# Each of its calls is at another place in the table of lines.
eval "def long(at)\n#{(0...400).map { "probe if at == #{_1}\n" }.join}end", binding, "long.rb"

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
  callback: -> { QSORT.call(+"ba", 2, 1, COMPARE) },
  rescued: lambda {
    begin
      raise "first"
    rescue RuntimeError
      begin
        raise "second"
      ensure
        probe
      end
    end rescue nil
  },
  evaluated: -> { eval "\n\nclass Object; instance_eval 'probe'; end", binding, "made up.rb", 40 },
  fiber: -> { Fiber.new { descend(2) }.resume },
  enumerator: -> { Enumerator.new { probe; _1 << 1 }.next },
  deep: -> { descend(900) },
  deep_in_c: -> { descend_through_c(40) },
  too_deep: -> { descend(3000) },
  **[0, 4, 5, 6, 50, 51, 399].to_h { |at| [:"long#{at}", -> { long(at) }] }
}

def start(name)
  Thread.new do
    Thread.current.name = name
    SCENES.fetch(name.to_sym).call
  end
end

trap("QUIT", "SYSTEM_DEFAULT")
if PARKS
  threads = ARGV.map { start(_1) }
  Thread.pass until threads.all?(&:stop?)
  GC.verify_compaction_references(double_heap: true, toward: :empty) # It moves all that can move.
  puts threads.to_h { [_1.name, account(_1.backtrace_locations)] }.to_json
  $stdout.flush
  $stdin.read
else
  reader = Thread.new { $stdin.read }
  deadline = Time.now + 150
  ARGV.each { start(_1).join } while reader.alive? && Time.now < deadline
  puts STACKS.to_a.to_json
end
