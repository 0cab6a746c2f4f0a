# image.rb TOOL: has take_ruby_image print this process, while it is in frames of each kind.
class Cart
  def self.open; new.total; end
  def total; "a" =~ /a/ && [0].each_entry { eval "take" }; end
end

def take
  start, file = File.read("/proc/self/maps").match(/^(\h+).* (\S+libruby\S+)$/).captures
  exit! system(ARGV.fetch(0), file, start)
end

Thread.new do
  Thread.current.name = "a name that takes two pieces"
  Cart.open
end.join
