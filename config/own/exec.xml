<!-- Programs as a source and as a processor. Run it with the option "once". -->
<runnel>
  <mesh name="table">
    <alpha kind="exec" command="seq 0 50 100" out="celsius"/>
    <pi kind="exec" command="./fahrenheit.sh" in="celsius" out="both"/>
    <omega kind="stdout" in="both"/>
  </mesh>
</runnel>
