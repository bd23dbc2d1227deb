-- wrk script. Arguments: a file to POST, and each caller's pause between requests in ms.
function init(args)
  wrk.method = "POST"
  wrk.body = io.open(args[1], "rb"):read("*a")
  local pause = tonumber(args[2])
  if pause > 0 then
    delay = function() return pause end
  end
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format('\n{"rate": %f, "p99": %f, "failed": %d}\n',
    summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000,
    e.connect + e.read + e.write + e.status + e.timeout))
end
