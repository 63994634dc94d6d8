-- Tells of each time that the door opens or shuts, and at the end of how often it did.
state = { moves = 0 }

function receive(item)
  local door = item.payload.door
  if state.door and door ~= state.door then
    state.moves = state.moves + 1
    emit { payload = { door = door, celsius = item.payload.celsius } }
  end
  state.door = door
end

function finish()
  emit({ payload = "moves: " .. state.moves }, "summary")
end
