-- Removes a conversation, unless it was used at or after a time.
-- KEYS: the first four of the write script. ARGV: the conversation, the time.
local used = redis.call('ZSCORE', KEYS[1], ARGV[1])
if not used or tonumber(used) >= tonumber(ARGV[2]) then
  return 0
end

-- Starting with a deletion lets the script run on a full server.
redis.call('ZREM', KEYS[1], ARGV[1])
for _, key in ipairs(redis.call('SMEMBERS', KEYS[3])) do
  -- Another conversation may have taken the record over.
  if redis.call('GETRANGE', key, 0, #ARGV[1] - 1) == ARGV[1] then
    redis.call('DEL', key)
  end
end
for _, key in ipairs(redis.call('SMEMBERS', KEYS[4])) do
  if redis.call('HINCRBY', KEYS[2], key, -1) <= 0 then
    redis.call('HDEL', KEYS[2], key)
    redis.call('DEL', key)
  end
end
redis.call('DEL', KEYS[3], KEYS[4])
return 1
