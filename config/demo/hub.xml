<runnel>
  <broker name="hub" listen="ipc://hub.socket" data="hub-data">
    <record topic="health/#" keep="1h"/>
  </broker>
  <mesh name="health">
    <alpha kind="subscribe" topic="sensors/+" out="readings"/>
    <pi kind="where" test="memory_total > 0" in="readings" out="valid"/>
    <pi kind="select" select="load, memory_percent, temp" in="valid" out="brief"/>
    <omega kind="publish" topic="health/{{topic(2)}}" in="brief"/>
  </mesh>
</runnel>
