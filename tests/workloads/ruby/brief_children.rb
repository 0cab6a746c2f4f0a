# Forks children that are gone before the recorder, its parent, can read them: it is stopped
# meanwhile. Ends with its input.
def in_child = 500_000.times { _1 * 3 }

recorder = Process.ppid
abort "not run by stackline" unless File.readlink("/proc/#{recorder}/exe").end_with?("/stackline")
deadline = Time.now + 120
until IO.select([$stdin], nil, nil, 0.1) || Time.now > deadline
  Process.kill(:STOP, recorder)
  Process.wait fork { in_child && exit!(0) }
  Process.kill(:CONT, recorder)
end
