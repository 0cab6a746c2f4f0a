# with_python.rb LIBPYTHON: Ruby calls Python, which calls Ruby, which calls Python. There it waits
# for its input to close.
require "fiddle"
require "json"

PYTHON = Fiddle::Handle.new(ARGV.fetch(0), Fiddle::RTLD_NOW | Fiddle::RTLD_GLOBAL)
START = Fiddle::Function.new(PYTHON["Py_InitializeEx"], [Fiddle::TYPE_INT], Fiddle::TYPE_VOID)
RUN = Fiddle::Function.new(PYTHON["PyRun_SimpleString"], [:voidp], :int, need_gvl: true)
CALLBACK = Fiddle::Closure::BlockCaller.new(Fiddle::TYPE_VOID, []) { inner }

def report
  puts caller_locations.reverse.map { [_1.label, _1.lineno] }.to_json
  $stdout.flush
end

def inner = report && RUN.call("innermost()")

def outer = RUN.call(<<~PYTHON)
  import ctypes, os
  def innermost():
      os.read(0, 1)
  def between():
      ctypes.PYFUNCTYPE(None)(#{CALLBACK.to_i})()
  between()
PYTHON

trap("QUIT", "SYSTEM_DEFAULT")
START.call(0)
outer
