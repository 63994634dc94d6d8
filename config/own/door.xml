<!-- A Lua script with state and two output ports. Run it with the option "once". -->
<runnel>
  <mesh name="door">
    <alpha kind="file" path="../freezer.csv" time-field="time" out="rows"/>
    <pi kind="lua" script="door.lua" in="rows" out="moves summary:totals"/>
    <omega kind="stdout" in="moves totals"/>
  </mesh>
</runnel>
