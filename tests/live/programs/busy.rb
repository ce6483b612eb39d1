# frozen_string_literal: true

# busy.rb truth: prints every stack that it has. busy.rb SECONDS: works. Each function is one line.

SEEN = ARGV[0] == 'truth' ? {} : nil

def note = SEEN[caller_locations(1).reverse.map { |at| "#{at.label.sub(/[A-Z]\w*[#.]/, '')}:#{at.lineno}" }.join(';')] = 1
def spin(turns) = (note if SEEN; turns -= 1 while turns.positive?; 0)
def recurse(depth) = (note if SEEN; depth.zero? ? spin(60) : recurse(depth - 1))
def fail_here = (note if SEEN; spin(20); raise 'on purpose')
def catching = (note if SEEN; begin; fail_here; rescue RuntimeError; note if SEEN; spin(20); end)
def sorting = (note if SEEN; [3, 1, 2, 5, 4].sort_by { |item| note if SEEN; spin(20) + item })
def replacing = (note if SEEN; 'a few words'.gsub(/\w+/) { note if SEEN; spin(20).to_s })
def one_round = (note if SEEN; recurse(8); catching; sorting; replacing)
def work(stop) = (note if SEEN; one_round while Process.clock_gettime(Process::CLOCK_MONOTONIC) < stop)

stop = Process.clock_gettime(Process::CLOCK_MONOTONIC) + (SEEN ? 0.3 : Float(ARGV[0]))
threads = [Thread.new { work(stop) }, Thread.new { work(stop) }]
work(stop)
threads.each(&:join)
puts SEEN.keys if SEEN
