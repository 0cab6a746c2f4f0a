# guest_job.rb LOG: works and sleeps, once the recorder's log shows that it has loaded our walker.
def is_walked = File.read(ARGV[0]).scan("'on_resume': -- BEGIN").size == 2
def weigh(number) = (number * 7919) % 1009
def arrange = (1..500).sort_by { weigh(_1) }
def rest = sleep(0.01)

600.times { is_walked ? break : sleep(0.1) }
deadline = Time.now + 2
20.times { arrange } && rest while Time.now < deadline
