<!-- Prints this machine's load and memory every two seconds, and publishes the whole reading.

       runnel run config/machine.xml
       runnel sub 'system/#'
-->
<runnel>
  <mesh name="machine">
    <channel name="readings" topic="system/{{host}}"/>

    <alpha kind="system" every="2s" out="readings"/>
    <pi kind="select" select="load, memory_percent, temp" in="readings" out="brief"/>
    <omega kind="stdout" in="brief"/>
  </mesh>
</runnel>
