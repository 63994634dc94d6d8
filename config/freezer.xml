<!-- A job that ends: prints the rows of freezer.csv in which the freezer was too warm.
     Run it with the option "once". -->
<runnel>
  <mesh name="freezer">
    <alpha kind="file" path="freezer.csv" time-field="time" out="rows"/>
    <pi kind="where" test="celsius > -15" in="rows" out="warm"/>
    <omega kind="stdout" in="warm"/>
  </mesh>
</runnel>
