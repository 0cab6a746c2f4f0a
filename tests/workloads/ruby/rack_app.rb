# rack_app.rb REQUESTS: a Rack application on a loopback port, and a child process that loads it.
$LOAD_PATH << "/usr/lib/ruby/vendor_ruby"
$LOAD_PATH.concat Dir["/usr/share/rubygems-integration/all/gems/{rack-2,webrick-}*/lib"]
require "erb"
require "json"
require "rack"
require "socket"
require "webrick"

class Shop
  PAGE = ERB.new(<<~HTML)
    <ul><% items.each do |item| %><li><%= ERB::Util.h(item[:name]) %> <%= price(item) %><% end %></ul>
  HTML
  PAGE.def_method(self, "page(items)", "page.erb")

  def call(env)
    request = Rack::Request.new(env)
    items = stock(request.params["count"].to_i)
    body = request.path == "/items.json" ? JSON.generate(items) : page(items)
    [200, { "Content-Type" => "text/plain" }, [body]]
  end

  def stock(count)
    Array.new(count) { { name: "<item #{_1}>", cents: _1 * 7919 % 1009 } }.sort_by { _1[:cents] }
  end

  def price(item)
    format("%d.%02d", *item[:cents].divmod(100))
  end
end

app = Rack::Builder.app do
  use Rack::Runtime
  use Rack::ContentLength
  use Rack::ETag
  run Shop.new
end
server = WEBrick::HTTPServer.new(BindAddress: "127.0.0.1", Port: 0, AccessLog: [],
                                 Logger: WEBrick::Log.new(File::NULL))
server.mount("/", Rack::Handler::WEBrick, app)

client = fork do
  Integer(ARGV.fetch(0)).times do |number|
    TCPSocket.open("127.0.0.1", server[:Port]) do |socket|
      socket.write "GET /items.#{number.odd? ? 'json' : 'html'}?count=200 HTTP/1.0\r\n\r\n"
      exit! 1 unless socket.read.include?("item 199")
    end
  end
  exit! 0
end
Thread.new { server.start }
exit! Process.wait2(client).last.success?
