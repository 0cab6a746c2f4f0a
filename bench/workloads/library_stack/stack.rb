# gaps.c under frames of Ruby's library. usage: stack.rb SECONDS
require "erb"
require "optparse"
require "pp"
require "yaml"

def spin(seconds)
  short = all = 0.0
  last = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  deadline = last + seconds
  while last < deadline
    gap = Process.clock_gettime(Process::CLOCK_MONOTONIC) - last
    last += gap
    next if gap < 1e-6

    all += gap
    short += gap if gap < 200e-6
  end
  printf "gaps %.9f %.9f\n", short, all
end

Item = Struct.new(:seconds) do
  def encode_with(_coder) = spin(seconds)
end

Order = Struct.new(:item) do
  def pretty_print(_printer) = YAML.dump(item)
end

parser = OptionParser.new
parser.on("--seconds SECONDS", Float) do |seconds|
  ERB.new("<%= order.pretty_inspect %>").result_with_hash(order: Order.new(Item.new(seconds)))
end
parser.parse(["--seconds", *ARGV])
