# Enters and leaves frames in many ways.
#
#     calls.rb truth   prints every stack that a turn has, as JSON
#     calls.rb steps   takes one turn between two SIGSTOPs
#     calls.rb run     takes turns until its input closes

class Cart
  def initialize; leaf; end
  def leaf(*); nil; end
  def other(*); nil; end
  def <=>(_); other || 0; end
  def method_missing(_); leaf; end
  define_method(:defined) { other }

  def twice
    yield
    yield
  end

  def raiser; throw(:out); end

  def left
    twice { leaf }
    1.times { other }
    [self, self].max
    missing
    FIBER.resume
  end

  def right
    Cart.new
    defined
    [0].each_with_index { leaf }
    [0].each { break other }
    catch(:out) { raiser }
    tap { leaf }
    begin
      raise ERROR
    rescue KeyError
      other
    end
  end
end

def turn
  CART.left
  CART.right
end

def noting_stacks(stacks)
  TracePoint.new(:line, :a_call, :a_return) do |event|
    stack = caller_locations(1).reverse.map { [_1.label, _1.lineno] }
    stacks << stack
    stacks << [*stack, [event.method_id, event.lineno]] if event.event == :c_call
  end
end

ROUNDS = 8 # Enough to fill all caches, and for YJIT to compile all.
CART = Cart.new
ERROR = KeyError.new.tap { _1.set_backtrace([]) }
FIBER = Fiber.new do
  Fiber.yield CART.leaf while true
end
FIBER.resume

mode = ARGV[0]
Thread.new { exit!(IO.select([$stdin], nil, nil, 150) ? 0 : 1) } if mode == "run"
trace = noting_stacks(stacks = [])
round = 0
while mode == "run" || round < ROUNDS
  round += 1
  trace.enable if mode == "truth"
  Process.kill(:STOP, $$) if mode == "steps" && round == ROUNDS
  turn
  Process.kill(:STOP, $$) if mode == "steps" && round == ROUNDS
end
trace.disable

if mode == "truth"
  require "json"
  puts stacks.uniq.to_json
end
