<!-- A kind from a plug-in. Build total.c as its first lines say, and run this with the option "once". -->
<runnel>
  <plugin path="total.so"/>
  <mesh name="sum">
    <alpha kind="exec" command="seq 100" out="numbers"/>
    <pi kind="total" scale="0.5" in="numbers" out="sums"/>
    <omega kind="stdout" in="sums"/>
  </mesh>
</runnel>
